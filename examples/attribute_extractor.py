"""A memory-network attribute extractor with a copy decoder (Wu et al., 2020), on distant labels.

Rows have `text` and `triples` of subject, relation and object. A row's labels are one word for each relation, its own
name or <none>, and then the words "subject ; object" of one triple, so that a single loss trains both parts.
"""

from collections import Counter
from pathlib import Path

import torch
from datasets import Dataset
from torch import Tensor, nn
from transformers import set_seed

from hf_noisy import NoisyModel, QualityHead

from .common import PAD, BothWays, Rows, Vocabulary, main, pad, read_rows, train

RELATIONS, HOPS, LONGEST_OUTPUT = 16, 3, 8
NONE, END = "<none>", "<end>"


class Extractor(nn.Module):
    def __init__(self, vocabulary: Vocabulary, relations: list[str], size: int) -> None:
        super().__init__()
        self.embeddings, self.dropout = nn.Embedding(len(vocabulary), size, PAD), nn.Dropout(0.3)
        nn.init.normal_(self.embeddings.weight, std=0.3)
        self.encoder = BothWays(nn.GRU, size)
        names = [self.embeddings.weight[vocabulary(name.split("_"))].mean(0) for name in relations]
        self.memories = nn.Parameter(torch.stack(names).detach().repeat(HOPS + 1, 1, 1))
        self.decoder, self.gate = nn.GRU(size, size, batch_first=True), nn.Linear(3 * size, 1)
        self.none = vocabulary.ids[NONE]
        self.register_buffer("relation_words", torch.tensor(vocabulary(relations)))

    def encode(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The words' states, and the last state of each direction."""
        states = self.encoder(self.dropout(self.embeddings(input_ids)), mask)
        forward, backward = states.chunk(2, dim=-1)
        return states, torch.cat([forward[torch.arange(len(mask)), mask.sum(1) - 1], backward[:, 0]], dim=-1)

    def relation_scores(self, query: Tensor) -> Tensor:
        for hop in range(HOPS):
            query = query + (query @ self.memories[hop].T).softmax(-1) @ self.memories[hop + 1]
        return query @ self.memories[HOPS].T

    def decode(self, written: Tensor, input_ids: Tensor, states: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities of each next word, which is generated or copied, and the decoder's states."""
        embedded = self.dropout(self.embeddings(written))
        outputs, _ = self.decoder(embedded, last.unsqueeze(0))
        attention = (outputs @ states.mT).masked_fill(input_ids.unsqueeze(1) == PAD, -torch.inf).softmax(-1)
        generate = self.gate(torch.cat([outputs, embedded, attention @ states], dim=-1)).sigmoid()
        mixed = generate * (outputs @ self.embeddings.weight.T).softmax(-1)
        mixed = mixed.scatter_add(2, input_ids.unsqueeze(1).expand_as(attention), (1 - generate) * attention)
        return (mixed + 1e-9).log(), outputs

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, written: Tensor, output_hidden_states: bool = False
    ) -> dict:
        states, last = self.encode(input_ids, attention_mask)
        words, outputs = self.decode(written, input_ids, states, last)
        # Over these two words alone, the softmax is the paper's sigmoid.
        slots = words.new_full((len(words), len(self.relation_words), words.shape[-1]), -30.0)
        slots[..., self.none] = 0
        slots[:, torch.arange(slots.shape[1]), self.relation_words] = self.relation_scores(last)
        return {
            "logits": torch.cat([slots, words], dim=1),
            "encoder_hidden_states": [states],
            "decoder_hidden_states": [torch.cat([last.unsqueeze(1).expand(-1, slots.shape[1], -1), outputs], dim=1)],
        }

    @torch.no_grad()
    def extract(self, input_ids: Tensor) -> list[tuple[int, list[int]]]:
        """For each relation that is picked, the number of its row, and its own word followed by the decoder's."""
        states, last = self.encode(input_ids, input_ids != PAD)
        rows, picked = (self.relation_scores(last) > 0).nonzero().T
        written = self.relation_words[picked].unsqueeze(1)
        for _ in range(LONGEST_OUTPUT if len(rows) else 0):
            words, _ = self.decode(written, input_ids[rows], states[rows], last[rows])
            written = torch.cat([written, words[:, -1:].argmax(-1)], dim=1)
        return list(zip(rows.tolist(), written.tolist(), strict=True))


def entity_words(triple: list[str]) -> list[str]:
    return f"{triple[0]} ; {triple[2]}".split()


def vocabulary_of(rows: Rows, relations: list[str]) -> Vocabulary:
    sentences = [row["text"].split() for row in rows] + [entity_words(t) for row in rows for t in row["triples"]]
    return Vocabulary(sentences, [NONE, END, *relations, *"_".join(relations).split("_")])


def examples_of(row: dict, vocabulary: Vocabulary, relations: list[str]) -> Rows:
    """One for each triple, or one without any. No person checked these rows, so a rule stands in for the marks."""
    stated = {triple[1]: f" {triple[2]} " in f" {row['text']} " for triple in row["triples"]}
    slots, marks = [name if name in stated else NONE for name in relations], [stated.get(name) for name in relations]
    targets = [(triple[1], [*entity_words(triple), END]) for triple in row["triples"]] or [(NONE, [END])]
    return [
        {
            "input_ids": vocabulary(row["text"].split()),
            "written": vocabulary([relation, *words[:-1]]),
            "labels": vocabulary(slots + words),
            "is_correct": marks + [stated.get(relation)] * len(words),
        }
        for relation, words in targets
    ]


def f1(found: set, wanted: set) -> float:
    return 2 * len(found & wanted) / max(len(found) + len(wanted), 1)


def score(extractor: Extractor, rows: Rows, vocabulary: Vocabulary) -> dict[str, float]:
    """The mean of the F1 of the relations and that of the words of their subjects and objects."""
    batch = pad([{"input_ids": vocabulary(row["text"].split())} for row in rows])["input_ids"]
    found = []
    for number, ids in extractor.eval().extract(batch.to(extractor.memories.device)):
        relation, *words = [vocabulary.words[index] for index in ids] + [END]
        found.append((number, relation, words[: words.index(END)]))
    wanted = [
        (number, triple[1], entity_words(triple)) for number, row in enumerate(rows) for triple in row["triples"]
    ]
    relation_f1 = f1(*({(number, relation) for number, relation, _ in side} for side in (found, wanted)))
    entity_f1 = f1(*({(n, word) for n, _, words in side for word in words if word != ";"} for side in (found, wanted)))
    return {"mean_f1": (relation_f1 + entity_f1) / 2, "relation_f1": relation_f1, "entity_f1": entity_f1}


def run(data: Path, method: str, seed: int = 0, size: int = 64, epochs: int = 16) -> dict[str, float]:
    splits = [read_rows(data, split) for split in ("train", "test")]
    counts = Counter(triple[1] for row in splits[0] for triple in row["triples"])
    relations = [name for name, _ in counts.most_common(RELATIONS)]
    rows, test = ([row for row in split if all(t[1] in relations for t in row["triples"])] for split in splits)
    rows = rows[:9000]
    vocabulary = vocabulary_of(rows, relations)

    set_seed(seed)
    extractor = Extractor(vocabulary, relations, size)
    model = NoisyModel(extractor, QualityHead(size, len(vocabulary), "similarity"), task="seq2seq")
    examples = Dataset.from_list([example for row in rows for example in examples_of(row, vocabulary, relations)])
    train(model, examples, method, seed, learning_rate=1e-2, num_train_epochs=epochs)
    return score(extractor, test[:2000], vocabulary)


if __name__ == "__main__":
    main(__doc__, run)
