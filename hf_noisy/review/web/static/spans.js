// The editor of tags: select words with the mouse or the arrow keys, then give them a type.

import { classButton, classSearch, newAmong } from "./classes.js";
import { direction, element, fill, keyed } from "./dom.js";
import { DIGITS, currentLabel, saveBar } from "./editors.js";

/** The [first, last] word of each span, and of each untagged word. */
function runs(tags) {
  const found = [];
  tags.forEach((tag, index) => {
    if (tag.startsWith("I-") && tags[index - 1]?.slice(2) === tag.slice(2)) found.at(-1)[1] = index;
    else found.push([index, index]);
  });
  return found;
}

/** The tags with the words from `first` to `last` as one span of that type, or untagged if there is none. */
function marked(tags, first, last, type) {
  return tags.map((tag, index) => {
    if (index >= first && index <= last) return type ? `${index === first ? "B" : "I"}-${type}` : "O";
    return index === last + 1 ? tag.replace(/^I-/, "B-") : tag;
  });
}

/** The index of the word that is nearest to the pointer, on its own line if that has any. */
function nearest(words, { clientX, clientY }) {
  const gap = (at, low, high) => Math.max(low - at, at - high, 0);
  const distances = words.map((word) => {
    const box = word.getBoundingClientRect();
    return gap(clientX, box.left, box.right) + 100 * gap(clientY, box.top, box.bottom);
  });
  return distances.indexOf(Math.min(...distances));
}

export function spans(card, classes, { draft, edit, answer }) {
  const words = card.texts[0].split(" ").map((word) => element("span.word", {}, word));
  const sentence = element("div.text.sentence", { dir: direction(card.texts[0]) });
  const bar = element("div.bar");
  let tags = draft ?? currentLabel(card) ?? words.map(() => "O");
  // The ends of the selection; −1 while there is none.
  let [anchor, focus] = [-1, -1];
  // The word on which a drag, or a first tap, began.
  let pressed = -1;
  const selected = () => [Math.min(anchor, focus), Math.max(anchor, focus)];
  const tinted = (node, type) => {
    node.style.setProperty("--hue", 215 + 137 * classes.findIndex((entry) => entry.name === type));
    return node;
  };

  function select(from, to) {
    [anchor, focus] = [from, to];
    const [first, last] = selected();
    words.forEach((word, index) => word.classList.toggle("selected", index >= first && index <= last));
  }

  function set(label) {
    tags = label;
    const parts = runs(tags).map(([first, last]) => {
      const own = words.slice(first, last + 1).flatMap((word) => [" ", word]).slice(1);
      const type = tags[first] === "?" ? "?" : tags[first].slice(2);
      return type ? tinted(element("mark", {}, own, element("small", { dir: "auto" }, type)), type) : own[0];
    });
    fill(sentence, parts.flatMap((part) => [part, " "]));
    const types = tags.map((tag) => tag.slice(2)).filter(Boolean);
    fill(bar, saveBar(card, { label: tags, new: newAmong(classes, types) }, answer, change));
  }

  function change(label) {
    set(label);
    edit(label);
  }

  function mark(type) {
    pressed = -1;
    if (anchor >= 0) change(marked(tags, ...selected(), type));
  }

  function point(index, extending) {
    if (extending) select(anchor, index);
    else select(...runs(tags).find(([, last]) => last >= index));
    pressed = extending ? -1 : index;
  }

  // A finger scrolls when it drags, so only its taps count, and a second tap ends the span.
  let [isTouch, isDragging] = [false, false];
  sentence.onpointerdown = (event) => {
    [isTouch, isDragging] = [event.pointerType === "touch", false];
    const isOnScrollbar = event.target === sentence && event.offsetX > sentence.clientWidth;
    if (isTouch || event.button || isOnScrollbar) return;
    sentence.setPointerCapture(event.pointerId);
    point(nearest(words, event), event.shiftKey && anchor >= 0);
  };
  sentence.onpointermove = (event) => {
    if (!sentence.hasPointerCapture(event.pointerId) || isTouch || pressed < 0) return;
    const index = nearest(words, event);
    // A click within a span selects all of it, and a trembling hand must not undo that.
    isDragging ||= index !== pressed;
    if (isDragging) select(pressed, index);
  };

  sentence.dataset.keys = "ArrowLeft ArrowRight";
  sentence.onclick = (event) => {
    if (!event.key) return isTouch && point(nearest(words, event), pressed >= 0);
    const step = (event.key === "ArrowRight") === sentence.matches(":dir(ltr)") ? 1 : -1;
    const next = Math.min(Math.max(focus + step, 0), words.length - 1);
    select(event.shiftKey && anchor >= 0 ? anchor : next, next);
  };

  set(tags);
  const types = classes.slice(0, DIGITS.length).map((entry, index) => {
    const button = classButton(entry, card, DIGITS[index], () => mark(entry.name));
    return tinted(button, entry.name);
  });
  const untag = keyed("button.option", "0 Backspace Delete", () => mark(null), "No span");
  const controls = [
    element("h2", {}, "Select words, then give them a type"),
    element("div.types", {}, types, untag),
    classSearch(classes, card, mark),
    bar,
  ];
  return [[sentence], controls];
}
