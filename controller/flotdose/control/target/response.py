"""The response model: how both ashes answer the feed and the doses."""

from pydantic import BaseModel, ConfigDict

from flotdose.control.outcome import Outcome
from flotdose.control.settings import Settings
from flotdose.control.window import Record


class ResponseModel(BaseModel):
    model_config = ConfigDict(frozen=True)

    dead_s: float


def optimise(
    record: Record, settings: Settings, incumbent: ResponseModel | None
) -> Outcome[ResponseModel]:
    return Outcome(None, "too few ash results")
