"""An instruction-tuned T5 to CTranslate2, for the reader."""

from pathlib import Path
from typing import Any

import ctranslate2

from egoscout.config import ModelSettings
from egoscout.errors import ModelError
from egoscout.models import files
from egoscout.models.t5 import T5Reader
from egoscout_export.architectures import CONVERTIBLE
from egoscout_export.checkpoint import Checkpoint

# Any model that can serve as the reader answers these, so a miss means a faulty conversion or an untuned model.
PROBES = {
    "The ladder is behind the barn, and the rake is in the cellar.\n\nWhere is the rake?": "cellar",
    "Ingrid paints the fence while Omar feeds the hens.\n\nWho feeds the hens?": "omar",
}


def convert(checkpoint: Checkpoint, out: Path) -> dict[str, Any]:
    checkpoint.require(*CONVERTIBLE["reader"])
    converter = ctranslate2.converters.TransformersConverter(str(checkpoint.folder), copy_files=[files.TOKENIZER])
    converter.convert(str(out), quantization="int8", force=True)
    reader = T5Reader(out, ModelSettings(provider="cpu"))
    for prompt, expected in PROBES.items():
        if expected not in (said := reader.replies(prompt, 1)[0].text).lower():
            raise ModelError(f"The reader replied '{said}' where '{expected}' is right. Set models.reader to 'auto'.")
    return {"checks": {"probes answered": len(PROBES)}}
