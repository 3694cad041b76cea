"""How raw scans are preprocessed: the section [preprocessing] of a config file."""

from pydantic import BaseModel, ConfigDict


class Preprocessing(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
