// A run of questions and answers, as one element. It lasts while another is on screen, so its question goes on.

import { call, events } from "./api.js";
import { el, fill } from "./dom.js";
import { exchangeCard } from "./exchange.js";
import { outline } from "./outline.js";
import { showError } from "./widgets.js";

const BROKEN_OFF = "The answer broke off. Check that 'scout ui' is running.";
const OVERTAKEN = "Something was forgotten or moved while this was being answered, so the answer is dropped.";

/** The ids of the answers that are still saved, in the conversations that open with these. */
async function stillSaved(openers) {
  const listed = (await call("answers")).filter(({ id }) => openers.includes(id));
  const threads = await Promise.all(listed.map(({ id }) => call(`answers/${id}`)));
  return new Set(threads.flat().map(({ id }) => id));
}

export class Conversation {
  /** The browser's history knows it by this. */
  key = String(Math.random());
  element = el("div.thread");
  /** Each has a `card`. Once answered, it has its `exchange` and `opener`, the id of the answer that all follow. */
  #turns = [];

  get #answered() {
    return this.#turns.filter((turn) => turn.exchange);
  }

  get last() {
    return this.#answered.at(-1)?.exchange;
  }

  /** The id that reopens its latest part. */
  get id() {
    return this.#answered.at(-1)?.opener;
  }

  #add(card) {
    const turn = { card };
    this.#turns.push(turn);
    this.element.append(card.element);
    return turn;
  }

  #remove(turn) {
    this.#turns = this.#turns.filter((each) => each !== turn);
    turn.card.element.remove();
  }

  async load(id) {
    const revision = outline.revision;
    try {
      for (const exchange of await call(`answers/${encodeURIComponent(id)}`)) {
        Object.assign(this.#add(exchangeCard(exchange.question)), { exchange, opener: id }).card.finish(exchange);
      }
      if (outline.revision !== revision) await this.dropErased();
    } catch (error) {
      showError(this.element, error);
    }
  }

  /** Resolves to whether an answer came. `onRetry` returns whether it has asked the question again. */
  async ask(question, at, controller, onRetry) {
    if (!this.#turns.length) fill(this.element);
    const [revision, follows, opener] = [outline.revision, this.last?.id, this.id];
    const turn = this.#add(exchangeCard(question, () => controller.abort()));
    const isOvertaken = () => outline.revision !== revision;
    try {
      let exchange;
      for await (const event of events("ask", { json: { question, at, follows }, signal: controller.signal })) {
        if (event.error) throw new Error(event.error);
        if (event.exchange) exchange = event.exchange;
        else if (!isOvertaken()) turn.card.addStep(event.step);
      }
      if (!exchange) throw new Error(BROKEN_OFF);
      const own = exchange.follows ? opener : exchange.id;
      // The device saves no answer that drew on anything erased meanwhile.
      if (isOvertaken() && !(await stillSaved([own])).has(exchange.id)) throw new Error(OVERTAKEN);
      Object.assign(turn, { exchange, opener: own }).card.finish(exchange);
      return true;
    } catch (error) {
      turn.card.fail(error, () => onRetry() && this.#remove(turn));
      return false;
    }
  }

  /** If the device cannot say what is still saved, every answer goes. */
  async dropErased() {
    const answered = this.#answered;
    for (const turn of this.#turns) if (!turn.exchange) turn.card.dropSteps();
    if (!answered.length) return;
    const saved = await stillSaved(answered.map((turn) => turn.opener)).catch(() => new Set());
    for (const turn of answered) if (!saved.has(turn.exchange.id)) this.#remove(turn);
  }
}
