"""The demo's sample: messages to a shop, labelled by a keyword rule.

The phrases are model-written, and are put together at random. No real customer wrote them.
"""

import random
import re

_PHRASES = {
    "billing": [
        "I was charged twice for the {item}",
        "the invoice for the {item} shows the wrong amount",
        "my card was declined but the money left my bank",
        "when will the refund for the {item} reach me",
        "the {item} cost more at checkout than on its page",
        "you took a delivery fee although it was meant to be free",
        "my bank account shows two debits for one {item}",
        "the discount code was not taken off the {item}",
        "can I split the cost of the {item} over three months",
        "the tax on my receipt looks too high",
        "the {item} arrived but I was billed for two",
        "I returned the broken {item} and still have no money back",
    ],
    "delivery": [
        "my {item} has not arrived after two weeks",
        "the tracking page for the {item} has not moved for days",
        "the courier left the {item} at the wrong house",
        "can the {item} be sent to my office instead",
        "I paid for next day and the {item} is still not here",
        "the driver never rang and took the {item} away again",
        "my account says the {item} came, but nothing is at my door",
        "how long does shipping take to the islands",
        "the {item} is stuck at customs",
        "I was charged on Monday, so when will the {item} be dispatched",
        "your email says the {item} is at a depot that I cannot reach",
        "only one of the two boxes turned up",
    ],
    "account": [
        "I forgot my password and the reset link has expired",
        "I cannot log in since yesterday",
        "please delete my profile and all my data",
        "how do I change the email that I signed up with",
        "the sign-in button is broken on my phone",
        "the verification code never arrived",
        "someone else seems to be using my account",
        "how do I remove an old card from my profile",
        "I am locked out after three tries",
        "stop sending me your newsletter",
        "I registered twice and want the two profiles merged",
        "my username is spelt wrongly in the settings",
    ],
    "product": [
        "the {item} stopped working after a week",
        "the {item} is broken along one side",
        "my {item} makes a loud rattling noise",
        "the {item} arrived with a crack in it",
        "the battery in the {item} will not charge",
        "the {item} gets very hot when it is on",
        "the manual for the {item} is missing half its pages",
        "for what I paid, the {item} feels flimsy",
        "the {item} was delivered today and will not switch on",
        "a part of the {item} fell off on first use",
        "the memory card slot of the {item} reads nothing",
        "the {item} is faulty and smells of burning",
    ],
}
_ITEMS = ("kettle", "lamp", "camera", "printer", "speaker", "blender", "tablet", "heater", "drill", "radio", "fan")
_OPENINGS = ("", "", "Hello, ", "Hi, ", "Good morning, ", "Quick question: ", "Sorry to bother you, but ", "Help: ")
_ENDINGS = ("", "", " Thanks.", " Please help.", " Can you look into it?", " This is urgent.", " Kind regards.")
# The first rule that matches wins, and a message that none matches counts as being about the product.
_RULES = {
    "billing": r"charge|paid|invoice|refund|card|cost",
    "delivery": r"arrived|deliver|courier|tracking|shipping",
    "account": r"account|password|log in|email|profile",
}


def keyword_label(text: str) -> str:
    return next((label for label, words in _RULES.items() if re.search(words, text)), "product")


def sample_rows(count: int) -> list[dict[str, str]]:
    """Different messages, each with the rule's `label` and the `gold` class that it was written for."""
    rng = random.Random(0)
    classes: dict[str, str] = {}
    while len(classes) < count:
        gold = rng.choice(list(_PHRASES))
        text = rng.choice(_OPENINGS) + rng.choice(_PHRASES[gold]).format(item=rng.choice(_ITEMS))
        classes[f"{text[0].upper()}{text[1:]}.{rng.choice(_ENDINGS)}"] = gold
    return [{"text": text, "label": keyword_label(text), "gold": gold} for text, gold in classes.items()]
