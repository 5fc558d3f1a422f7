"""A run's stages. A stage that is done is skipped, and one that was stopped goes on."""

import json
import logging
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from egoscout.config import is_endpoint
from egoscout.errors import InputError, ModelError
from egoscout.evaluation.report import Figure
from egoscout.models.cache import run_export
from egoscout.models.endpoint import Endpoint
from egoscout.models.files import POLICY_CARD
from egoscout.outputs import new_file
from egoscout_training import choosing, evaluation, judging_synthesis, sources, synthesis
from egoscout_training.environment import Environment
from egoscout_training.journal import Journal
from egoscout_training.questions.leakage import refuse_leaks
from egoscout_training.questions.tasks import Task, read_tasks, write_records, write_tasks
from egoscout_training.recipe import ABLATIONS, Recipe
from egoscout_training.teachers import ModelTeacher, PlannerTeacher, Teacher

log = logging.getLogger(__name__)

TEACHER_TEMPERATURE = 0.8


class ChangedSettingError(InputError):
    """The run keeps the recipe that it had."""


def write_json(path: Path, value: Any) -> None:
    with new_file(path, replace=True) as partial:
        partial.write_text(json.dumps(value, indent=2, default=vars) + "\n", encoding="utf-8")


class Run:
    def __init__(self, folder: Path, recipe: Recipe, environment: Environment, ablation: str | None = None) -> None:
        self.folder, self.environment, self._ablation = folder, environment, ablation
        self.recipe = recipe.model_copy(update={"rl": recipe.rl.model_copy(update=ABLATIONS.get(ablation or ""))})
        self._rl_name = "rl" if not ablation else ablation if ablation.startswith("rl") else f"rl-{ablation}"
        self._tasks: dict[str, list[Task]] = {}
        environment.keep_results_in(folder / "results.db")
        self._trajectories = folder / "trajectories.jsonl"

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.folder / "journal.db")

    def tasks(self, side: sources.Side) -> list[Task]:
        """Once there are trajectories, the questions that they came from are fixed. The others never are."""
        if side not in self._tasks:
            path, data, for_training = self.folder / f"{side}.jsonl", self.recipe.data, side == "train"
            shaping = {side, f"{side}_households", "kinds", "diaries", "days", "questions_per_library"}
            is_fixed = for_training and (self.folder / "data.json").exists()
            wanted = data.model_dump(mode="json", include=shaping)
            self._pin(f"{side} questions", {"seed": self.recipe.seed, "data": wanted}, is_fixed)
            if not is_fixed:
                log.info("Gathering the %s questions.", side)
                tasks = sources.gather_side(self.environment, self.recipe, self.folder / "libraries", side)
                if not tasks and side == "validation":
                    return self._tasks.setdefault(side, [])
                write_tasks(path, sources.required(tasks, side))
            self._tasks[side] = read_tasks(path, self.environment.settings.zone, for_training=for_training)
        return self._tasks[side]

    def data(self) -> dict[str, int]:
        recipe, train, report = self.recipe, self.tasks("train"), self.folder / "data.json"
        self._refuse_leaks([*self.tasks("validation"), *self.tasks("test")])
        settings = recipe.data.model_dump(
            include={"trajectories", "teacher", "tries", "recoveries", "not_first_share", "point_margin_seconds"}
        )
        settings = {"data": settings, "model": {"style": recipe.model.style}}
        self._pin("trajectories", settings, report.exists())
        if not report.exists():
            made = self._synthesised(train)
            if not made.trajectories:
                reasons = ", ".join(f"{name} ({count})" for name, count in made.counts.items() if "rejected" in name)
                raise InputError(f"The teacher solved no question: {reasons}. Use another teacher or other questions.")
            if len(made.trajectories) < recipe.data.trajectories:
                log.warning("The questions gave only %d trajectories. Add sources for more.", len(made.trajectories))
            write_records(self._trajectories, made.trajectories)
            counts = dict(sorted(made.counts.items())) | {"trajectories": len(made.trajectories)}
            write_json(report, {"counts": counts, "tries": made.tries})
        return dict(json.loads(report.read_text(encoding="utf-8"))["counts"])

    def sft(self) -> Path:
        from egoscout_training import modelling, sft

        if self._should_train("sft", self._trajectories, "data"):
            sft.read_examples(self._trajectories, modelling.load_tokens(self.recipe.model.base), self.recipe)
            if not self._launched("sft"):
                folder = self.folder / "sft"
                with modelling.without_subnormals():
                    modelling.train(sft.make_trainer(self.recipe, self._trajectories, folder), self.recipe, folder)
        return self._validated(self._exported(self.folder / "sft" / modelling.FINAL, "1-sft"))

    def rl(self) -> Path:
        from egoscout_training import modelling, rl

        if not self.recipe.rl.updates:
            raise InputError("The recipe has no RL updates. Set rl.updates, or leave this stage out.")
        folder, report = self.folder / self._rl_name, self.folder / "data.json"
        trained = None if self.recipe.rl.from_base else self.folder / "sft" / modelling.FINAL
        needed, maker = (trained / POLICY_CARD, "sft") if trained else (report, "data")
        if self._should_train(self._rl_name, needed, maker) and not self._launched("rl"):
            tasks = rl.schedule(
                self.tasks("train"), json.loads(report.read_text(encoding="utf-8"))["tries"], self.recipe
            )
            with modelling.without_subnormals():
                trainer = rl.UpsGrpoTrainer(self.environment, tasks, self.recipe, folder, trained)
                modelling.train(trainer, self.recipe, folder)
        return self._validated(self._exported(folder / modelling.FINAL, f"2-{self._rl_name}"))

    def everything(self) -> tuple[Path, list[Figure]]:
        """The policy is the best of the stages on the validation questions, or with none of those the last."""
        from egoscout_training import modelling

        modelling.check_hardware(self.recipe)
        modelling.load_tokens(self.recipe.model.base)
        for name, count in self.data().items():
            log.info("%6d  %s", count, name)
        if self.recipe.eval.base:
            self._exported(self.recipe.model.base, "0-base")
        rl = self.recipe.rl
        stages = [self.sft] * (not (rl.from_base and rl.updates)) + [self.rl] * bool(rl.updates)
        *_, last = (stage() for stage in stages)
        return choosing.best_in(self.folder) or last, self.evaluate()

    def evaluate(self, policies: Sequence[str] = ()) -> list[Figure]:
        """By default the planner and each GGUF file of the run."""
        tasks = evaluation.sampled(self.tasks("test"), self.recipe.eval.questions_per_group, self.recipe.seed)
        self._refuse_leaks(tasks)
        figures = []
        if not policies and (trained := sorted(self.folder.glob("[12]-*.gguf"))):
            self._validated(trained[-1])
        for policy in policies or ["planner", *map(str, sorted(self.folder.glob("*.gguf")))]:
            figures += evaluation.evaluate(
                self.environment, policy, tasks, self._journal, recovery=self.recipe.eval.recovery
            )
        if not policies:
            write_json(self.folder / "evaluation.json", figures)
        return figures

    def _refuse_leaks(self, test: Sequence[Task]) -> None:
        if (self.folder / "train.jsonl").exists():
            refuse_leaks(self.tasks("train"), test, lambda folder: self.environment.memory(folder).library)

    def _synthesised(self, train: Sequence[Task]) -> synthesis.Synthesis:
        named, writer = self.recipe.data.teacher, None
        if is_endpoint(named):
            writer = Endpoint(named, self.environment.settings.models, temperature=TEACHER_TEMPERATURE)
        elif named.lower() != "planner":
            raise InputError(f"There is no teacher '{named[:60]}'. Use planner, or an OpenAI-compatible URL.")
        if self.recipe.model.style == "judging":
            return judging_synthesis.synthesise(self.environment, writer, train, self.recipe, self._journal)
        teacher: Teacher = ModelTeacher(writer) if writer else PlannerTeacher()
        return synthesis.synthesise(self.environment, teacher, train, self.recipe, self._journal)

    def _validated(self, policy: Path) -> Path:
        """Scores it beside the planner and the run's other policies. A launcher's processes leave that to it."""
        if "RANK" in os.environ or not (tasks := self.tasks("validation")):
            return policy
        self._refuse_leaks(tasks)
        standing = {}
        for each in [choosing.PLANNER, *map(str, sorted(self.folder.glob("[12]-*.gguf"), key=os.path.getmtime))]:
            scored = evaluation.score(self.environment, each, tasks, self._journal, recovery=False)
            standing[Path(each).name] = evaluation.means(scored)
        write_json(self.folder / choosing.FILE, standing)
        own, planners = (standing[name]["net"] for name in (policy.name, choosing.PLANNER))
        log.info("Right minus wrong on validation: %s %.1f%%, planner %.1f%%.", policy.name, 100 * own, 100 * planners)
        return policy

    def _pin(self, name: str, settings: dict[str, dict[str, Any] | int], is_begun: bool) -> None:
        """Work that is begun keeps its settings: going on with others would give a result that no recipe makes."""
        flat = {
            f"{section}.{key}" if key else section: value
            for section, values in settings.items()
            for key, value in (values.items() if isinstance(values, dict) else [("", values)])
        }
        path = self.folder / "settings" / f"{name.replace(' ', '-')}.json"
        if not (is_begun and path.exists()):
            write_json(path, flat)
        for key, value in json.loads(path.read_text(encoding="utf-8")).items():
            if flat.get(key, value) != value:
                raise ChangedSettingError(
                    f"The {name} in {self.folder} had another {key}. Name a new --out for this one."
                )

    def _should_train(self, name: str, needed: Path, maker: str) -> bool:
        from egoscout_training import modelling

        if not needed.exists():
            raise InputError(f"{needed} is missing. Run 'scout-train {maker} --out {self.folder}' first.")
        section, is_done = name.partition("-")[0], (self.folder / name / modelling.FINAL / POLICY_CARD).exists()
        fixed = {"model": {"base", "style", "lora_rank", "layers", "four_bit"}, section: True}
        settings = self.recipe.model_dump(mode="json", include=fixed, exclude={section: {"micro_batch", "save_every"}})  # type: ignore[arg-type]
        self._pin(f"{name} stage", settings, is_done or any((self.folder / name).glob("checkpoint-*")))
        if not is_done:
            modelling.check_hardware(self.recipe)
        return not is_done

    def _launched(self, stage: str) -> bool:
        """Runs the stage in several processes, where the recipe asks for them and no launcher has made them."""
        import torch
        from torch.distributed import run as launcher
        from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

        count = self.recipe.model.processes or torch.cuda.device_count() or 1
        # FSDP needs a process group, even of one. So does one process among several GPUs, or it would spread itself.
        needs_a_group = count > 1 or torch.cuda.device_count() > 1 or getattr(self.recipe, stage).trainer.get("fsdp")
        if not needs_a_group or "RANK" in os.environ:
            return False
        command = ["-m", "egoscout_training", stage, "--out", str(self.folder)]
        command += ["--ablation", self._ablation] if self._ablation and stage == "rl" else []
        try:
            launcher.main(["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={count}", *command])
        except ChildFailedError as error:
            raise ModelError(
                f"A process of the {stage} stage failed. Mend the error above, and run this again."
            ) from error
        return True

    def _exported(self, source: Path | str, name: str) -> Path:
        target = self.folder / f"{name}.gguf"
        if not target.exists() and os.environ.get("RANK", "0") == "0":
            log.info("Writing %s.", target.name)
            run_export(["gguf", "--quant", self.recipe.model.quant, "--out", str(target)], [str(source)])
        return target
