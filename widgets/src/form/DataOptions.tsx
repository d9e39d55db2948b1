/** The arguments of dl.open_dataset that apply to the chosen data. */

import { DERIVING } from "./Derivation";

export type Options = Record<string, string | boolean>;

export interface Offer {
  formats: string[];
  splits: string[];
  options: string[];
}

interface Props {
  offer: Offer | undefined;
  options: Options;
  onChange(options: Options): void;
}

const TEXTS = {
  images: "a folder",
  masks: "a folder",
  classes: "a file, or ['a', 'b']",
  label_map: "such as {255: 1}",
  ignore_index: "such as 255",
  flip_pairs: "such as [(0, 1)]",
  encoding: "such as shift_jis",
  columns: "such as {'labels': 'choice'}",
  box_format: "such as xywh",
  features: "such as {'image': 'x'}",
};
const CHOICES = { pixels: ["native"], on_error: ["skip"], frame: ["stored"] };
const USUAL: Options = { pixels: "rgb", on_error: "raise", frame: "upright" };
const FLAGS = { contiguous_labels: false, crowds: false, difficult: true };

export function DataOptions({ offer, options, onChange }: Props) {
  const applies = ([name]: [string, unknown]) => name in options || offer?.options.includes(name);
  const change = (name: string, value: string | boolean, usual: string | boolean = "") => {
    const { [name]: _, ...others } = options;
    onChange(value === usual ? others : { ...others, [name]: value });
  };
  const choice = (name: string, values: string[]) => {
    const value = String(options[name] ?? "");
    return (
      <label key={name}>
        {name}
        <select aria-label={name} value={value} onChange={(e) => change(name, e.target.value)}>
          <option value="">{USUAL[name] ?? "automatic"}</option>
          {[...new Set([...values, value])].filter(Boolean).map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </label>
    );
  };
  const further = Object.keys(options).some(
    (name) => !["format", "split", ...DERIVING].includes(name),
  );
  return (
    <>
      <div className="dl-options">
        {choice("format", offer?.formats ?? [])}
        {choice("split", offer?.splits ?? [])}
      </div>
      <details open={further || undefined}>
        <summary>More options</summary>
        <div className="dl-options">
          {Object.entries(TEXTS)
            .filter((entry) => entry[0] === "images" || applies(entry))
            .map(([name, example]) => (
              <label key={name}>
                {name}
                <input
                  placeholder={example}
                  value={String(options[name] ?? "")}
                  onChange={(event) => change(name, event.target.value)}
                />
              </label>
            ))}
          {Object.entries(CHOICES)
            .filter(applies)
            .map(([name, values]) => choice(name, values))}
          {Object.entries(FLAGS)
            .filter(applies)
            .map(([name, usual]) => (
              <label key={name} className="dl-flag">
                <input
                  type="checkbox"
                  checked={Boolean(options[name] ?? usual)}
                  onChange={(event) => change(name, event.target.checked, usual)}
                />
                {name}
              </label>
            ))}
        </div>
      </details>
    </>
  );
}
