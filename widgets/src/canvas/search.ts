/** Finds operators by their names, and by plain words for what they do. */

import type { PaletteEntry } from "../types";

const FILLERS = new Set("a an and by for image images in it make of or than the to".split(" "));
const ENDINGS = /(?<=\w{3})(ness|ions?|ing|est|ers?|ed|en|es|ly|(?<!s)s|[eiy])$/;

const fold = (text: string) => text.toLowerCase().replace(/[\s_-]/g, "");

/** The same for "dark", "darker", "darkened" and "darkness", in British or American spelling. */
function stem(word: string): string {
  const shorter = word.replace(ENDINGS, "");
  if (shorter !== word) return stem(shorter);
  return word
    .replace(/(\w)\1$/, "$1")
    .replace(/(?<=\w{4})at$/, "")
    .replace(/iz$/, "is")
    .replace(/(?<=\w{3})our/, "or");
}

function stems(text: string): string[] {
  const words = text.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return (words.match(/[a-z0-9]+/g) ?? []).filter((word) => !FILLERS.has(word)).map(stem);
}

/** Exact names come first, then other words for the operator, then what only its docs mention. */
export function matching(entries: PaletteEntry[], query: string): PaletteEntry[] {
  const wanted = fold(query).replace(/^(a|v2|transforms)\./, "");
  const asked = stems(query);
  const says = (text: string) => asked.length > 0 && stems(text).join() === asked.join();
  const mentions = (...texts: string[]) => {
    const known = stems(texts.join(" "));
    return asked.length > 0 && asked.every((word) => known.includes(word));
  };
  const has = (text: string) => fold(text).includes(wanted);
  const rank = ({ op, group, summary, aliases }: PaletteEntry) => {
    const name = op.slice(op.lastIndexOf(".") + 1);
    const isNamed = [op, name].map(fold).includes(wanted);
    const tests = [
      () => !wanted || (op.startsWith("T.") && isNamed),
      () => aliases.map(fold).includes(wanted),
      () => op.startsWith("T.") && says(name),
      () => isNamed,
      () => [name, ...aliases].some(says),
      () => has(op),
      () => aliases.some(has) || mentions(op, ...aliases),
      () => has(group + summary) || mentions(op, ...aliases, group, summary),
    ];
    return tests.findIndex((test) => test());
  };
  const ranked = entries.map((entry) => ({ entry, place: rank(entry) }));
  return ranked
    .filter(({ place }) => place >= 0)
    .sort((a, b) => a.place - b.place)
    .map(({ entry }) => entry);
}
