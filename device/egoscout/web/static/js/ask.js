// The Ask view: a conversation, and the box that adds to it.

import { Conversation } from "./conversation.js";
import { el, fill } from "./dom.js";
import { historyPanel } from "./history.js";
import { icon } from "./icons.js";
import { listener } from "./listener.js";
import { speaker } from "./speaker.js";
import { button, field, form, hasKeyboard, heading, hint, timeInput } from "./widgets.js";

const OPENERS = ["Where did I leave my keys?", "What did I do yesterday?", "When did I last see my phone?"];
const FOLLOW_UPS = ["And before that?", "And after that?", "And the time before?"];
const FAILED = "I could not answer. The page says why.";
const AS_OF = "On your home clock, unless you add an offset. Nothing later is seen; “yesterday” counts from it.";

export function askView() {
  const earlier = historyPanel();
  const place = el("div.thread");
  const elsewhere = el("div.elsewhere", { role: "status" });
  const lede = el("p.lede", {}, "Ask about anything that your camera saw or heard. Each answer comes with its moment.");
  const input = el("input", { type: "text", maxlength: 2000, required: true, autocomplete: "off", "data-first": true });
  const at = timeInput("now", { oninput: showAsOf });
  const send = el("button.primary", {}, "Ask");
  const suggestions = el("div.row.suggestions");
  const asOfSummary = el("summary");
  const asOf = el("details.as-of", {}, asOfSummary, field("Time of asking", at), hint(AS_OF));
  const restart = button("quiet", [icon("plus"), "New question"], () => {
    goTo(begin());
    input.focus();
  });
  const mouth = speaker();
  const ear = listener({
    onStart: mouth.getReady, onHeard: (text) => ask(text, true), onFailure: mouth.say, onEdit: edit,
  });
  const composer = form("composer", () => ask(input.value) && (input.value = ""),
    el("div.bar", {}, input, ear.button, send), ear.element, mouth.trouble, suggestions,
    el("div.options", {}, asOf, mouth.toggle));
  const element = el("section.view.ask", { onkeydown },
    el("div.conversation", {}, heading("Ask", restart), elsewhere, lede, place, composer), earlier.element);
  const conversations = new Map();
  let shown = begin();
  /** The latest question, until its end has been seen: its `text`, `conversation`, `controller` and `state`. */
  let latest = null;
  const isRunning = () => latest?.state === "Still answering";

  function begin() {
    const conversation = new Conversation();
    conversations.set(conversation.key, conversation);
    return conversation;
  }

  function onkeydown(event) {
    if (event.key === "Escape" && latest?.conversation === shown) latest.controller.abort();
  }

  function edit(text) {
    if (latest?.conversation === shown) latest.controller.abort();
    input.value = text;
    input.focus();
  }

  /** A time that is folded away must not apply unseen. */
  function showAsOf() {
    asOfSummary.textContent = at.value.trim() ? `Asking as of ${at.value.trim()}` : "Ask as of another time";
    asOfSummary.classList.toggle("set", Boolean(at.value.trim()));
  }

  function showState() {
    const hasBegun = shown.element.hasChildNodes();
    if (latest?.conversation === shown && !isRunning()) latest = null;
    if (place.firstChild !== shown.element) fill(place, shown.element);
    [lede.hidden, place.hidden, restart.hidden, send.disabled] = [hasBegun, !hasBegun, !hasBegun, isRunning()];
    ear.button.disabled = isRunning();
    input.ariaLabel = shown.last ? "Follow-up question" : "Question";
    input.placeholder = shown.last ? "Ask a follow-up, or something new" : "Where did I leave my keys?";
    const offered = isRunning() ? [] : shown.last?.found ? FOLLOW_UPS : hasBegun ? [] : OPENERS;
    // Buttons that stay keep the focus that a dialog gives back to them.
    if (suggestions.textContent !== offered.join("")) {
      fill(suggestions, offered.map((question) => button("chip", question, () => ask(question))));
    }
    fill(elsewhere, latest && latest.conversation !== shown && el("p.notice.good", {}, el("span", {},
      `${latest.state}: `, el("span.file", {}, latest.text), " ",
      button("link", "Show it", () => goTo(latest.conversation)))));
  }

  /** Notes the conversation in the history's entry, for Back, and its id in the address, for a reload. */
  function remember(how = "replaceState") {
    if (!element.hidden) history[how]({ conversation: shown.key }, "", shown.id ? `#/ask/${shown.id}` : "#/ask");
    earlier.refresh(shown.id);
    showState();
  }

  function hush() {
    ear.reset();
    mouth.stop();
  }

  function goTo(conversation) {
    hush();
    shown = conversation;
    remember("pushState");
  }

  /** The button that was pressed may be gone. On a phone, the keyboard would hide the answer. */
  function restoreFocus() {
    if (hasKeyboard()) input.focus({ preventScroll: true });
    else input.blur();
  }

  function showLastCard() {
    if (shown.element.children.length > 1) shown.element.lastChild.scrollIntoView();
  }

  /** Returns whether it is asked. One question runs at a time. */
  function ask(text, wasHeard = false) {
    if (isRunning() || !text.trim()) return false;
    if (!wasHeard) ear.reset();
    mouth.getReady();
    const asked = (latest = { text, conversation: shown, controller: new AbortController(), state: "Still answering" });
    shown.ask(text, at.value.trim(), asked.controller, () => ask(text)).then((isAnswered) => {
      asked.state = isAnswered ? "Answered" : "Could not answer";
      // Someone who is not looking must learn of a misheard question, and of a failure.
      const reply = isAnswered ? asked.conversation.last.spoken : FAILED;
      if (!asked.controller.signal.aborted) mouth.say(wasHeard ? `You asked: ${text} … ${reply}` : reply);
      remember();
      if (asked.conversation !== shown || element.hidden) return;
      showLastCard();
      if (document.activeElement === document.body) restoreFocus();
    });
    showState();
    restoreFocus();
    showLastCard();
    return true;
  }

  async function show(id) {
    const known = conversations.get(history.state?.conversation)
      ?? (id ? [shown, latest?.conversation].find((each) => each?.id === id) : shown);
    const opened = (shown = known ?? begin());
    if (!known) {
      showState();
      await opened.load(id);
      if (opened !== shown || element.hidden) return;
      scrollTo(0, 0);
    }
    remember();
  }

  addEventListener("popstate", hush);
  addEventListener("librarychange", async () => {
    // What is being said, or was heard, may be among what is forgotten.
    mouth.stop();
    ear.dropWords();
    earlier.refresh(shown.id);
    await Promise.all([...conversations.values()].map((each) => each.dropErased()));
    if (!isRunning() && !latest?.conversation.element.hasChildNodes()) latest = null;
    remember();
  });
  showAsOf();
  showState();
  return { element, show };
}
