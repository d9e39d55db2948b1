/** Reading and making argument values, which are JSON with tags for all that is not plain. */

import type { Param, Value } from "../types";

export const MODES = {
  fixed: "fixed",
  uniform: "range",
  normal: "normal",
  bernoulli: "chance",
  choice: "choice",
  epoch: "epoch",
  wire: "wire",
  other: "formula",
};
export type Mode = keyof typeof MODES;

export function tagOf(value: Value): string | null {
  const tagged = value !== null && typeof value === "object" && !Array.isArray(value);
  return tagged ? (Object.keys(value)[0] ?? null) : null;
}

export function bodyOf<Body>(value: Value): Body {
  return Object.values(value as object)[0];
}

export function modeOf(value: Value): Mode {
  const tag = tagOf(value);
  if (Array.isArray(value) && value.some((item) => modeOf(item) !== "fixed")) return "other";
  if (tag === null || tag === "path" || tag === "float") return "fixed";
  return tag in MODES ? (tag as Mode) : "other";
}

export const isRandom = (mode: Mode) => ["uniform", "normal", "bernoulli", "choice"].includes(mode);

export const isNumeric = (param: Param) => ["float", "int", "tensor", "draw"].includes(param.kind);

export function modesFor(param: Param): Mode[] {
  if (param.kind === "draw") return ["uniform", "normal", "bernoulli", "choice", "epoch"];
  if (!param.perSample) return ["fixed"];
  if (param.kind === "bool") return ["fixed", "bernoulli", "other", "wire"];
  if (!isNumeric(param)) return ["fixed", "choice", "wire"];
  return ["fixed", "uniform", "normal", "choice", "other", "wire"];
}

function numbersIn(value: Value): number[] {
  if (typeof value === "number") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(numbersIn) : [];
}

/** Where a slider starts and ends: the argument's bounds, or else a stretch around its values. */
export function spanOf(param: Param, value: Value): [number, number] {
  const usual = numbersIn([param.default, param.suggested]);
  const signed = !usual.length || Math.min(...usual) <= 0;
  const reach = Math.max(...usual.map(Math.abs), 0) * (signed ? 3 : 1.6) || 1;
  const low = param.low ?? (signed ? -round(reach) : 0);
  const far = round(Math.max(reach, low + (param.kind === "int" ? 8 : 1)));
  const high = param.high !== null && param.high <= Math.max(4 * far, 100) ? param.high : far;
  return [Math.min(low, ...numbersIn(value)), Math.max(high, ...numbersIn(value))];
}

const round = (value: number) => Number(value.toPrecision(2));

/** A value in another mode, as near to the present one as that mode allows. */
export function converted(param: Param, value: Value, mode: Mode): Value {
  if (modeOf(param.suggested) === mode && mode !== "fixed") return param.suggested;
  const present = ["wire", "other"].includes(modeOf(value)) ? null : value;
  const fixed = [present, param.default, param.suggested].find(
    (each) => each !== null && each !== undefined && modeOf(each) === "fixed",
  );
  if (mode === "epoch") return { epoch: {} };
  if (mode === "bernoulli") return { bernoulli: { p: 0.5 } };
  if (param.kind === "bool") return fixed ?? true;
  if (!isNumeric(param) || Array.isArray(fixed)) {
    const one = fixed ?? param.choices[0] ?? "";
    if (mode === "fixed" || mode === "choice") return mode === "fixed" ? one : choice([one]);
  }

  const whole = (n: number) => (param.kind === "int" ? Math.round(n) : Number(n.toPrecision(6)));
  const [low, high] = spanOf(param, present);
  const [first = low, last = first] = numbersIn(present ?? fixed);
  const middle = whole(modeOf(present) === "normal" ? first : (first + last) / 2);
  const step = param.kind === "int" ? Math.ceil((high - low) / 10) : round((high - low) / 10);
  const around = {
    low: whole(Math.max(middle - step, low)),
    high: whole(Math.min(middle + step, high)),
  };
  if (mode === "uniform") return { uniform: around };
  if (mode === "normal") return { normal: { mean: middle, std: step } };
  return mode === "choice" ? choice([around.low, around.high]) : middle;
}

const choice = (values: Value[]) => ({ choice: { values } });

/** As a person would type it: a list without its brackets, and text without its quotes. */
export function written(value: Value): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "string") return value;
  if (tagOf(value) === "path" || tagOf(value) === "float") return bodyOf(value);
  if (!Array.isArray(value)) return String(value);
  return value
    .map((item) => (Array.isArray(item) ? `[${written(item)}]` : written(item)))
    .join(", ");
}

/** A plain value as a formula. */
export const asPython = (value: Value) =>
  typeof value === "boolean" ? (value ? "True" : "False") : written(value);

/** The reverse of `written`. What does not parse goes to Python as text, which says what it needs instead. */
export function parsed(param: Param, text: string, list = param.vector): Value {
  if (!text.trim()) return null;
  if (["str", "path", "enum"].includes(param.kind)) {
    return list ? text.split(",").map((item) => item.trim()) : text.trim();
  }
  const json = text
    .replace(/\(/g, "[")
    .replace(/\)/g, "]")
    .replace(/(?<![\w"])\.(?=\d)/g, "0.")
    .replace(/(?<!")(-?inf|nan)\b(?!")/g, '{"float": "$1"}');
  try {
    const items = JSON.parse(`[${json}]`);
    return items.length === 1 ? items[0] : items;
  } catch {
    return text;
  }
}
