import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from support import make_rows, python, save_tiny_model
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from hf_noisy.errors import InputError
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.modeling.sentence_encoder import Pooling, read_modules
from hf_noisy.modeling.vector_cache import VectorCache, key_of

TEXTS = [row["text"] for row in make_rows(12)]


def states_alone(folder, *texts):
    """One row's last hidden states, with no padding and no code of ours."""
    model = AutoModel.from_pretrained(folder)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    with torch.no_grad():
        return encoder(**AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt"))[0][0].numpy()


def sentence_encoder(source, modules, files):
    folder = Path(shutil.copytree(source, "encoder"))
    listed = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in ["Transformer", *modules]]
    for name, content in {"modules.json": listed, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def cache_files():
    return list(Path("cache/vectors").glob("*.sqlite"))


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", "gpt2", "t5", "bart"])
def test_a_plain_model_gives_the_mean_of_its_tokens(tiny, model_for, family):
    folder = model_for("seq2seq", family) if family in ("t5", "bart") else tiny(family)
    vectors = Embedder(folder)(TEXTS)
    assert np.allclose(vectors[:3], [states_alone(folder, text).mean(0) for text in TEXTS[:3]], atol=1e-5)


def test_pairs_are_read_together_and_cached_apart(tiny):
    embedder = Embedder(tiny())
    alone, paired = embedder(["the goal"]), embedder(["the goal"], ["rice"])
    assert np.allclose(paired[0], states_alone(tiny(), "the goal", "rice").mean(0), atol=1e-5)
    assert not np.allclose(alone, paired)
    mixed = embedder(["rice", "the goal", "yam", "rice", "the goal"])
    assert np.array_equal(mixed[[1, 4, 0]], [*alone, *alone, mixed[3]]) and not np.allclose(mixed[0], mixed[2])
    assert len(embedder([])) == 0 and np.isfinite(embedder([""])).all()


@pytest.mark.parametrize("mode", ["mean", ("cls", "max")])
def test_a_sentence_encoder_gives_the_vectors_of_its_own_library(tiny, mode):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    pooling = modules.Pooling(32, mode)
    layers = [modules.Dense(pooling.get_embedding_dimension(), 8, use_residual=True), modules.LayerNorm(8)]
    encoder = SentenceTransformer(modules=[modules.Transformer(tiny()), pooling, *layers, modules.Dropout()])
    encoder.save("encoder", create_model_card=False)
    assert np.allclose(Embedder("encoder")(TEXTS), encoder.encode(TEXTS), atol=1e-4)


def test_a_sentence_encoders_own_length_is_the_default(tiny):
    folder = sentence_encoder(tiny(), [], {"sentence_bert_config.json": {"max_seq_length": 12}})
    assert (Embedder(folder).max_length, Embedder(folder, max_length=20).max_length) == (12, 20)


def test_a_hub_that_fails_is_not_taken_for_a_plain_model(hub):
    hub.files["me/plain"] = hub.files["me/unknown"] = {"config.json": b"{}"}
    hf_hub_download("me/plain", "config.json")
    assert read_modules("me/plain") is None
    hub.faults["modules.json"] = 503
    assert read_modules("me/plain") is None
    with pytest.raises(InputError, match="Try again later"):
        read_modules("me/unknown")
    hub.faults["modules.json"] = 404
    assert read_modules("me/unknown") is None
    hub.faults["modules.json"] = "drop"
    with pytest.warns(UserWarning, match="cannot be reached, so me/unknown is taken to have no modules.json"):
        assert read_modules("me/unknown") is None


def test_a_pickled_dense_layer_is_refused_until_the_encoder_is_converted(tiny, cli):
    dense = {"in_features": 32, "out_features": 4, "activation_function": "torch.nn.modules.activation.Tanh"}
    files = {
        "Pooling/config.json": {"pooling_mode_cls_token": True, "word_embedding_dimension": 32},
        "Dense/config.json": dense,
        "sentence_bert_config.json": {"max_seq_length": 20},
    }
    folder = sentence_encoder(tiny(), ["Pooling", "Dense", "Normalize"], files)
    torch.save({"linear.weight": torch.eye(4, 32), "linear.bias": torch.ones(4)}, folder / "Dense/pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no Dense/model\.safetensors"):
        Embedder(folder)
    cli("convert", folder, "--output-dir", folder := Path("converted"))
    assert Embedder(folder).max_length == 20 and not list(folder.rglob("*.bin"))
    first = states_alone(folder, TEXTS[0])[0]
    expected = np.tanh(first[:4] + 1)
    assert np.allclose(Embedder(folder)(TEXTS)[0], expected / np.linalg.norm(expected), atol=1e-5)
    assert np.allclose(Embedder(folder).pooled(TEXTS)[0], first, atol=1e-5)


@pytest.mark.parametrize(("include_prompt", "skipped"), [(True, 0), (False, 3)])
def test_the_default_prompt_goes_first(tiny, include_prompt, skipped):
    files = {
        "Pooling/config.json": {"pooling_mode": "mean", "embedding_dimension": 32, "include_prompt": include_prompt},
        "config_sentence_transformers.json": {"prompts": {"a": "very good ", "b": "old "}, "default_prompt_name": "a"},
    }
    folder = sentence_encoder(tiny(), ["Pooling"], files)
    expected = states_alone(folder, "very good rice")[skipped:].mean(0)
    assert np.allclose(Embedder(folder)(["rice"])[0], expected, atol=1e-5)
    chunks = Embedder(folder, max_length=6)(["rice yam", "goal team", "rice yam goal team"])
    assert np.allclose(chunks[:2].mean(0), chunks[2], atol=1e-5)


def test_a_module_that_needs_foreign_code_is_refused(tiny):
    with pytest.raises(InputError, match="module Router is not supported"):
        Embedder(sentence_encoder(tiny(), ["Router"], {}))


def test_each_word_has_a_vector_however_long_its_sentence(tiny):
    sentences = [["the", "goal"], [], ["rice", "team"] * 40]
    vectors = Embedder(tiny(), max_length=16).words(sentences)
    assert vectors.shape == (82, 32)
    assert np.allclose(vectors[:2], states_alone(tiny(), "the goal")[1:3], atol=5e-3)
    assert np.array_equal(vectors, Embedder(tiny(), max_length=16).words(sentences))


def test_a_model_in_memory_is_left_as_it_was(tiny):
    network = AutoModelForSequenceClassification.from_pretrained(tiny()).train()
    generator = torch.get_rng_state()
    vectors = Embedder.of_model(network, AutoTokenizer.from_pretrained(tiny()), 48)(TEXTS)
    assert all(module.training for module in network.modules()) and torch.equal(generator, torch.get_rng_state())
    assert not cache_files()
    assert np.allclose(vectors, Embedder(tiny())(TEXTS), atol=1e-5)


def test_a_second_run_loads_no_weights_and_the_cache_holds_no_text(tiny):
    first, again = Embedder(tiny())(TEXTS), Embedder(tiny())
    assert np.array_equal(again(TEXTS[::-1])[::-1], first) and "encoder" not in vars(again)
    assert TEXTS[0].encode() not in cache_files()[0].read_bytes()
    counts = []
    Embedder(tiny(), progress=lambda done, total: counts.append(total))([*TEXTS, "yam", "yam"])
    assert counts == [1]


def test_other_weights_or_settings_do_not_share_vectors(tiny):
    folder = shutil.copytree(tiny(), "model")
    first = Embedder(folder)(TEXTS)
    assert not np.allclose(Embedder(folder, max_length=4)(TEXTS), first)
    assert not np.allclose(Embedder(folder, pooling=Pooling(("cls",)))(TEXTS), first)
    save_tiny_model(folder, "roberta")
    assert not np.allclose(Embedder(folder)(TEXTS), first)


@pytest.mark.parametrize("damage", ["overwritten", "cut short", "one entry"])
def test_a_damaged_cache_is_mended(tiny, damage):
    first = Embedder(tiny())(TEXTS)
    [file] = cache_files()
    if damage == "one entry":
        with sqlite3.connect(file) as database:
            database.execute("UPDATE vectors SET vector = zeroblob(128) WHERE rowid = 3")
    else:
        file.write_bytes(b"no database" * 99 if damage == "overwritten" else file.read_bytes()[:5000])
    assert np.allclose(Embedder(tiny())(TEXTS), first, atol=1e-5)
    again = Embedder(tiny())
    again(TEXTS)
    assert "encoder" not in vars(again)


def test_a_cache_that_cannot_be_written_only_warns(tiny):
    Path("cache").write_text("a file where the folder should be")
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert Embedder(tiny())(TEXTS).shape == (12, 32)


def test_two_writers_agree():
    keys = [key_of(number) for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda own: VectorCache({}).add(dict.fromkeys(keys, own)), [b"a", b"b", b"c", b"d"]))
    assert all(result == VectorCache({}).read(keys) for result in results)


def test_a_kill_in_mid_write_keeps_the_earlier_entries():
    cache = VectorCache({})
    cache.add({b"old": b"kept"})
    dying = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]);"
        "database.executemany('INSERT INTO vectors VALUES (?, zeroblob(9999), 0)', [[n] for n in range(999)]);"
        "os._exit(9)"
    )
    assert python("-c", dying, cache.path).returncode == 9
    assert cache.add({b"new": b"too"}) | cache.read([b"old"]) == {b"old": b"kept", b"new": b"too"}
