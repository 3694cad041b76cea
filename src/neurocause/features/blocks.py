"""Reading a block: a named set of measures, such as a CSF panel or FreeSurfer's volumes."""

from dataclasses import dataclass
from typing import Self

from neurocause.cohort.cohort import Cohort
from neurocause.features.tables import FieldTransformer
from neurocause.settings import Settings


@dataclass(frozen=True)
class BlockTransformer(FieldTransformer):
    """Takes a `Table`. Unlike the record, a block is something that a row may lack."""

    required: bool = True

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Self:
        fields = cohort.schema.blocks[column]
        return cls(tuple(fields), tuple(name for name in fields if name in cohort.schema.declared_features))
