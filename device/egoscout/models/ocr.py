"""Writing in view, read by the PaddleOCR models that ship inside RapidOCR."""

from pathlib import Path

import rapidocr

from egoscout.arrays import Picture
from egoscout.config import ModelSettings

# Texture and blur are read as short strings, with less confidence than real writing.
LEAST_CONFIDENCE = 0.8
LEAST_CHARACTERS = 2


class RapidReader:
    runs_on = "ONNX Runtime, CPUExecutionProvider"

    def __init__(self, settings: ModelSettings) -> None:
        shipped = Path(rapidocr.__file__).with_name("models")
        self._engine = rapidocr.RapidOCR(
            params={
                # Given no path, RapidOCR would download a model that it thought was missing.
                "Det.model_path": str(next(shipped.glob("*_det_*.onnx"))),
                "Rec.model_path": str(next(shipped.glob("*_rec_*.onnx"))),
                "Det.limit_side_len": 416,
                "Global.use_cls": False,
                "Global.text_score": LEAST_CONFIDENCE,
                "Global.log_level": "critical",
                "EngineConfig.onnxruntime.intra_op_num_threads": settings.thread_count,
            }
        )

    def read(self, picture: Picture) -> list[str]:
        lines = getattr(self._engine(picture[..., ::-1].copy()), "txts", None) or ()
        return [line.strip() for line in lines if sum(map(str.isalnum, line)) >= LEAST_CHARACTERS]
