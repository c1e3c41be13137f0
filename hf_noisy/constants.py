"""Names, marks and limits that every layer shares."""

DEFAULT_MODEL = "google-bert/bert-base-multilingual-cased"
DEMO_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

BETA_MODES = ("fixed", "joint", "iterative")
HEAD_TYPES = ("feedforward", "similarity")
NOISE_KINDS = ("uniform", "single_flip", "matrix", "model_based")
REVIEW_STRATEGIES = ("teach", "suspect", "random")
# Each with its language code.
NAMED_DATASETS = {"hausa": "ha", "yoruba": "yo"}

# The label of a row or token that takes no part in a loss, as everywhere in transformers.
IGNORE_INDEX = -100
# A reviewer's verdict on a given label.
RIGHT, WRONG, NOT_CHECKED = 1, 0, -100
# The mark on each label of a row that has many, after a bare "no": at least one of them is wrong.
DISPUTED = -2

MAX_CELL_LENGTH = 1_000_000
MAX_CLASS_NAME_LENGTH = 200
MAX_CLASSES = 5_000
# Of a labelled file, all of which is held in memory. Ten million short texts take over 5 GB.
MAX_ROWS = 20_000_000
MAX_WORDS = 10_000
