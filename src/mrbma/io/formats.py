"""What column headers mean: the vocabulary, the one-GWAS formats and the wide layouts, all as data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field


def plain(header: str) -> str:
    """A header without its case and punctuation: ``LOG(OR)_SE`` is ``log_or_se``."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


# The plain headers that mean the same in any file, for each role, in order of preference.
_VOCABULARY = {
    "variant": "rsid rsids rs_id rs_number rs snp variant markername marker_name marker snpid snp_id "
    "variant_id id snps rsid_ukb",
    "chromosome": "chromosome chrom chr chr_name",
    "position": "position base_pair_location pos bp genpos bp_hg19 pos_hg19 pos_b37 pos_b38 chr_position",
    "gene": "gene nearest_gene nearest_genes gene_name gene_symbol genes",
    "effect_allele": "effect_allele ea effectallele tested_allele coded_allele",
    "other_allele": "other_allele non_effect_allele noneffect_allele nea oa otherallele non_coded_allele",
    "beta": "beta b effect effect_size es log_odds logor log_or",
    "odds_ratio": "odds_ratio or hazard_ratio hr",
    "se": "se standard_error stderr std_err sebeta log_or_se se_beta beta_se log_odds_se se_dgc",
    "frequency": "frequency eaf effect_allele_frequency effect_allele_freq freq_tested_allele",
    "p": "p p_value pval pvalue p_val p_bolt_lmm p_bolt_lmm_inf p_dgc",
    "neg_log10_p": "neg_log10_p neg_log_10_p_value neg_log10_p_value log10p log10_p mlogp mlog10p lp",
    "trait": "trait exposure outcome phenotype",
    "trait_id": "id_exposure id_outcome",
    "keep": "mr_keep",
    "test": "",
}
VOCABULARY = {role: headers.split() for role, headers in _VOCABULARY.items()}


@dataclass(frozen=True)
class Format:
    """A program's output, known by all the headers in `signature`. `headers` overrides the vocabulary."""

    name: str
    signature: str
    headers: dict[str, str] = field(default_factory=dict)


# The first match wins. Where `other_allele` lists several columns, it is the one that differs in each row.
GWAS_FORMATS = [
    Format(
        "GWAS Catalog harmonised",
        "hm_effect_allele",
        {
            "variant": "hm_rsid rsid variant_id hm_variant_id",
            "chromosome": "hm_chrom chromosome",
            "position": "hm_pos base_pair_location",
            "effect_allele": "hm_effect_allele",
            "other_allele": "hm_other_allele",
            "beta": "hm_beta",
            "odds_ratio": "hm_odds_ratio",
            "frequency": "hm_effect_allele_frequency",
        },
    ),
    Format(
        "OpenGWAS VCF",
        "chrom pos id ref alt es",
        {"effect_allele": "alt", "other_allele": "ref", "frequency": "af"},
    ),
    Format(
        "PLINK 2",
        "id ref alt a1",
        {"effect_allele": "a1", "other_allele": "omitted ref alt", "frequency": "a1_freq", "test": "test"},
    ),
    Format(
        "REGENIE or BOLT-LMM",
        "allele0 allele1",
        {"effect_allele": "allele1", "other_allele": "allele0", "frequency": "a1freq", "test": "test"},
    ),
    Format(
        "SAIGE",
        "allele1 allele2 af_allele2 beta",
        {
            "variant": "rsid snpid markerid",
            "effect_allele": "allele2",
            "other_allele": "allele1",
            "frequency": "af_allele2",
        },
    ),
    Format(
        "METAL",
        "allele1 allele2 effect stderr",
        {"effect_allele": "allele1", "other_allele": "allele2", "frequency": "freq1"},
    ),
    Format(
        "FinnGen",
        "chrom pos ref alt rsids sebeta",
        {"effect_allele": "alt", "other_allele": "ref", "frequency": "af_alt maf"},
    ),
]
# Headers that come in pairs, and do not say which is the effect allele.
ALLELE_PAIRS = [("a1", "a2"), ("a0", "a1"), ("allele1", "allele2"), ("allele0", "allele1"), ("ref", "alt")]

# The roles of a wide table's columns that label its rows.
LABELS = {
    role: VOCABULARY[role] for role in ("gene", "chromosome", "position", "effect_allele", "other_allele")
}
LABELS |= {"variant": ["variant", *VOCABULARY["variant"]], "outcome": ["outcome"]}

# In a wide table, a header joins one of these tags to a trait's name, in front or behind.
_TAGS = {
    "se": r"sebeta|se|std[\W_]?err|standard[\W_]error",
    "beta": r"beta|gamma|effect(?:[\W_]size)?(?![\W_]?allele)|log[\W_]?or",
    "neg_log10_p": r"neg[\W_]?log[\W_]?10[\W_]?p(?:[\W_]?val(?:ue)?)?|-?log10[\W_]?p|mlog(?:10)?p|lp",
    "p": r"p[\W_]?val(?:ue)?s?|p",
    "other": r"eaf|maf|af|freq|n|samplesize|z|zscore|info|lower|upper|or",
}
_TAG = "(?:" + "|".join(f"(?P<{role}>{tags})" for role, tags in _TAGS.items()) + ")"
WIDE_LAYOUTS = {
    "prefixed, GRAPPLE and mr.divw": re.compile(rf"{_TAG}[_. :-](?P<trait>.+)", re.I | re.S),
    "suffixed": re.compile(rf"(?P<trait>.+?)[_. :-]{_TAG}", re.I | re.S),
    "MVMR": re.compile(r"(?:(?P<se>sebeta)|(?P<beta>beta))(?P<trait>YG|X\d*|Y)", re.I),
    "MendelianRandomization": re.compile(r"(?P<trait>.+)(?P<se>se)", re.I | re.S),
}
OUTCOME_NAME = re.compile(r"outcome([\W_\d].*)?|out\d*|yg?", re.I)

# Plain headers of numbers that describe a variant. All but the signed ones are never negative.
ANNOTATION = re.compile(
    r"(.*_)?(chr|chrom|chromosome|pos|position|bp|start|end|hg\d\d|b3[678]|grch\d\d|cm|location)(_.*)?"
    r"|(.*_)?([em]?af|raf|freq\d?|frq|frequency|a1freq|mac|info|r2|rsq|samplesize|sample_size)(_.*)?"
    r"|(.*_)?(p|p_?val(ue)?s?|log10_?p|mlogp|lp|fdr|q_?val(ue)?)(_.*)?"
    r"|n|n_.*|n(case|control)s?|f|f_?stat(istic)?|se|or|a[012]|allele_?[012]|ref|alt|index|row|locus|.*_id"
)
SIGNED_ANNOTATION = re.compile(r"z|z_?score|z_?stat|t_?stat|log_?(10)?_?p|strand|distance|dist")
# What pandas, R and Parquet call a column that has no name.
UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")
