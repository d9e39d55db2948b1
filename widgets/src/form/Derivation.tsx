/** Makes a record of each object, tile or clip of the chosen data. */

import type { Options } from "./DataOptions";

const CUTS: Record<string, Record<string, string>> = {
  objects: {},
  tiles: { size: "1024", overlap: "0.2", min_visibility: "0.1", keep_empty: "1.0" },
  clips: { length: "16", step: "1", stride: "" },
};
const ARGUMENTS = Object.values(CUTS).flatMap(Object.keys);
export const DERIVING = ["records", "only_classes", ...ARGUMENTS];

const those = (options: Options, keep: (name: string) => boolean): Options =>
  Object.fromEntries(Object.entries(options).filter(([name, value]) => value !== "" && keep(name)));

export const derivationIn = (options: Options) => those(options, (x) => DERIVING.includes(x));

interface Props {
  options: Options;
  onChange(options: Options): void;
}

export function Derivation({ options, onChange }: Props) {
  const way = String(options.records ?? "");
  const choose = (records: string) =>
    onChange({ ...those(options, (x) => !ARGUMENTS.includes(x)), records, ...CUTS[records] });
  const text = (name: string, placeholder = "") => (
    <label key={name}>
      {name}
      <input
        placeholder={placeholder}
        value={String(options[name] ?? "")}
        onChange={(event) => onChange({ ...options, [name]: event.target.value })}
      />
    </label>
  );
  return (
    <div className="dl-options">
      <label>
        records
        <select aria-label="records" value={way} onChange={(event) => choose(event.target.value)}>
          <option value="">whole images</option>
          {Object.keys(CUTS).map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </label>
      {text("only_classes", "such as car, plate")}
      {Object.keys(CUTS[way] ?? {}).map((name) => text(name))}
    </div>
  );
}
