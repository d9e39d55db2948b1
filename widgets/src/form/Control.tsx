/** The inputs for one value, in whichever mode it is. */

import { TextBox } from "../parts/TextBox";
import type { End, Param, Value } from "../types";
import { Slider } from "./Slider";
import { bodyOf, isNumeric, modeOf, parsed, spanOf, written } from "./values";

export interface ControlProps {
  param: Param;
  value: Value;
  onChange(value: Value, gesture?: string): Promise<unknown>;
}

export function Control(props: ControlProps) {
  const { param, value, onChange } = props;
  const { name } = param;
  const mode = modeOf(value);
  if (mode === "fixed") return <Fixed {...props} />;
  if (mode === "wire") return <span className="dl-wired">{bodyOf<End>(value).join(" · ")}</span>;
  if (mode === "epoch") return <span className="dl-muted">The number of the epoch, from 0.</span>;
  if (mode === "other") return <code>{bodyOf<string>(value)}</code>; // a Python object

  const body = bodyOf<Record<string, Value>>(value);
  const change = (parts: object, gesture?: string) =>
    onChange({ [mode]: { ...body, ...parts } }, gesture);
  const box = (part: string, list = false) => (
    <TextBox
      label={`${name} ${part}`}
      className={list ? "" : "dl-number"}
      value={written(body[part])}
      onCommit={(text) => {
        const typed = parsed(part === "weights" ? { ...param, kind: "float" } : param, text, list);
        if (mode === "uniform" && typeof typed === "number") {
          // One end pushes the other along, as on the slider, so they can be typed in any order.
          const [low, high] = [
            Math.min(Number(body.low), typed),
            Math.max(Number(body.high), typed),
          ];
          return change({ low, high, [part]: typed });
        }
        return change({
          [part]: list && typed !== null && !Array.isArray(typed) ? [typed] : typed,
        });
      }}
    />
  );
  const slider = (parts: string[], span: [number, number], whole = false) => (
    <Slider
      label={name}
      values={parts.map((part) => Number(body[part]))}
      span={span}
      whole={whole}
      onSlide={(values, gesture) =>
        change(Object.fromEntries(parts.map((part, i) => [part, values[i]])), gesture)
      }
    />
  );

  switch (mode) {
    case "uniform":
      return (
        <>
          {box("low")}
          {slider(["low", "high"], spanOf(param, value), param.kind === "int")}
          {box("high")}
        </>
      );
    case "bernoulli":
      return (
        <>
          {slider(["p"], [0, 1])}
          {box("p")}
        </>
      );
    case "normal":
      return (
        <>
          <small>mean</small> {box("mean")} <small>std</small> {box("std")}
        </>
      );
    case "choice":
      return (
        <>
          {box("values", true)} <small>weights</small> {box("weights", true)}
        </>
      );
  }
}

function Fixed(props: ControlProps) {
  const { param, value, onChange } = props;
  if (param.kind === "bool" && !param.vector) {
    return (
      <input
        type="checkbox"
        aria-label={param.name}
        checked={!!value}
        onChange={(event) => onChange(event.target.checked)}
      />
    );
  }
  if (param.choices.length && !param.vector) {
    return (
      <select
        aria-label={param.name}
        value={written(value)}
        onChange={(event) => onChange(event.target.value || null)}
      >
        {param.default === null && <option value="">not set</option>}
        {param.choices.map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
    );
  }
  if (!isNumeric(param) || param.vector || typeof value !== "number") return <Text {...props} />;
  return (
    <>
      <Slider
        label={param.name}
        values={[value]}
        span={spanOf(param, value)}
        whole={param.kind === "int"}
        onSlide={([next], gesture) => onChange(next, gesture)}
      />
      <Text {...props} className="dl-number" />
    </>
  );
}

function Text({ param, value, onChange, className }: ControlProps & { className?: string }) {
  return (
    <TextBox
      label={param.name}
      className={className}
      placeholder={param.required ? "required" : "not set"}
      title={param.choices.join(", ") || undefined}
      value={written(value)}
      onCommit={(text) => onChange(parsed(param, text))}
    />
  );
}
