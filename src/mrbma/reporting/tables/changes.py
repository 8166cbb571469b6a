"""What was done to one outcome's input, from its log."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mrbma.assessment.outcome import Outcome
from mrbma.data.reasons import Code
from mrbma.reporting.tables.table import Table, numbers, words

# The instruments' own neighbours are no loss, and whole GWAS files have hundreds of pages of them.
_CLUMPED, _MOST_CLUMPED_NAMED = (Code.IN_LD_WITH_STRONGER, Code.NEAR_STRONGER), 50


def counts(outcome: Outcome) -> Table:
    """How many variants and whole traits each kind of action touched."""
    log = outcome.fit.data.log
    variants, traits = log.variant.replace("", None), log.trait.where(log.variant == "").replace("", None)
    touched = pd.DataFrame({"variants": variants, "traits": traits}).groupby(log.action).nunique()
    touched = touched[touched.any(axis=1)]
    return Table(
        [
            words("Action", touched.index),
            numbers("Variants", touched.variants, ",.0f", "how many it touched, for any trait"),
            numbers("Whole traits or columns", touched.traits, ",.0f", "how many it touched as a whole"),
        ]
    )


def dropped(outcome: Outcome) -> Table:
    """Every variant and trait that was dropped. Those with one reason share a row."""
    data = outcome.fit.data
    log, clumped = data.log, np.array([entry.reason.code in _CLUMPED for entry in data.log_entries], bool)
    unnamed = clumped & (clumped.sum() > _MOST_CLUMPED_NAMED)
    drops = log[(log.action == "dropped") & ~unnamed].astype(str)
    whole_trait = drops.variant == ""
    reasons = drops.reason.where(whole_trait | (drops.trait == ""), drops.trait + ": " + drops.reason)
    names = drops.variant.mask(whole_trait, drops.trait).groupby(reasons, sort=False).agg(", ".join)
    if unnamed.any():
        names["clumped with a stronger variant"] = (
            f"{log.variant[unnamed].nunique():,} variants, named in the log"
        )
    return Table([words("Dropped", names), words("Reason", names.index)])


def others(outcome: Outcome, top: int) -> Table:
    """The log without its drops. The routine allele flips come last, unless they would overflow the table."""
    log = outcome.fit.data.log
    changes = log[log.action != "dropped"].sort_values("action", key=lambda a: a == "flipped", kind="stable")
    if len(changes) > top:
        changes = changes[changes.action != "flipped"]
    table = changes.head(top)
    names = (table.variant + " in " + table.trait).where((table.variant != "") & (table.trait != ""))
    names = names.fillna(table.variant + table.trait).replace("", "All")
    columns = [words("Variant or trait", names), words("Action", table.action), words("Reason", table.reason)]
    return Table(columns, len(changes))
