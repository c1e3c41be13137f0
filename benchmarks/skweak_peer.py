"""skweak's HMM on votes on tags. It needs an older NumPy, so it runs in an environment of its own.

It reads `types`, `tokens` and each sentence's `votes` as JSON, and prints the joined spans as its last line.
"""

import json
import sys

from skweak.generative import HMM
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab


def main() -> None:
    job, vocabulary = json.load(sys.stdin), Vocab()
    sources, docs = sorted({source for votes in job["votes"] for source in votes}), []
    for words, votes in zip(job["tokens"], job["votes"], strict=True):
        docs.append(doc := Doc(vocabulary, words))
        for source in sources:
            doc.spans[source] = [Span(doc, *span) for span in votes.get(source, ())]
    model = HMM("joined", job["types"])
    model.fit(docs)
    print(json.dumps([[(span.start, span.end, span.label_) for span in model(doc).spans["joined"]] for doc in docs]))


if __name__ == "__main__":
    main()
