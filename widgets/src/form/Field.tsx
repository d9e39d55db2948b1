import { FolderOpen, Layers, Lock, RotateCcw } from "lucide-react";
import { useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { IconButton } from "../parts/IconButton";
import { TextBox } from "../parts/TextBox";
import type { DataSource, GraphNode, Param, Value } from "../types";
import { Control } from "./Control";
import {
  asPython,
  bodyOf,
  converted,
  isRandom,
  MODES,
  type Mode,
  modeOf,
  modesFor,
  tagOf,
} from "./values";

interface Props {
  node: GraphNode;
  param: Param;
}

export function Field({ node, param }: Props) {
  const editor = useEditor();
  const { name: key } = param;
  const [error, setError] = useState("");
  const isThis = ([name, port]: string[]) => name === node.name && port === key;
  const value = node.args[key] ?? param.default;
  const exposed = useEditorState((state) => state.exposed.some(isThis));
  const unwired =
    (exposed || (param.kind === "tensor" && value === null)) && modeOf(value) !== "wire";
  const [typing, setTyping] = useState(false);
  const mode = unwired ? "wire" : typing ? "other" : modeOf(value);
  const modes = [...new Set([...modesFor(param), mode])];

  const set = (command: string, args: object) =>
    editor.request(command, { node: node.name, key, ...args }).then(
      () => setError(""),
      (failure) => setError(failure.message.replace(`${node.name}: `, "")),
    );
  const onChange = (next: Value, gesture?: string) => set("set_value", { value: next, gesture });
  const switchTo = (next: Mode) => {
    const others = editor.get().exposed.filter((end) => !isThis(end));
    editor.set({ exposed: next === "wire" ? [...others, [node.name, key]] : others });
    setTyping(next === "other");
    if (next === "wire" || next === "other" || (next === modeOf(value) && value !== null)) return;
    const own = node.former[key] ?? (modeOf(value) === "wire" ? param.default : value);
    const suits = own !== null && modeOf(own) === next;
    onChange(suits ? own : converted(param, own, next));
  };

  if (param.kind === "data") return <DataField node={node} param={param} />;
  const formula = node.formulas[key] ?? asPython(value);
  const control =
    typing || (modeOf(value) === "other" && key in node.formulas) ? (
      <TextBox
        label={key}
        className="dl-formula"
        placeholder="epoch < 10"
        title={formula}
        value={formula}
        onCommit={(text) => set("set_formula", { text })}
      />
    ) : (
      <Control param={param} value={value} onChange={onChange} />
    );
  const body = isRandom(mode) ? bodyOf<{ per?: string }>(value) : {};
  const inline = param.kind === "bool" && mode === "fixed" && !param.vector;
  return (
    <div className="dl-field" data-set={key in node.args} data-name={key}>
      <div className="dl-row">
        {inline && control}
        <span className="dl-field-name dl-clip">{key}</span>
        {param.doc && <span role="tooltip">{param.doc}</span>}
        <span className="dl-spacer" />
        {key in node.args && !param.required && (
          <IconButton label={`Reset ${key}`} icon={RotateCcw} onClick={() => onChange(null)} />
        )}
        {isRandom(mode) && (
          <IconButton
            label={`One ${key} for each batch`}
            icon={Layers}
            aria-pressed={!!body.per}
            onClick={() => onChange({ [mode]: { ...body, per: body.per ? null : "batch" } })}
          />
        )}
        {modes.length > 1 ? (
          <select
            className="dl-mode"
            aria-label={`${key} mode`}
            value={mode}
            onChange={(event) => switchTo(event.target.value as Mode)}
          >
            {modes.map((each) => (
              <option key={each} value={each}>
                {MODES[each]}
              </option>
            ))}
          </select>
        ) : (
          <span className="dl-fixed" title="The same for every sample">
            <Lock /> fixed
          </span>
        )}
      </div>
      {!inline && !(unwired && value === null) && <div className="dl-row">{control}</div>}
      {unwired && (
        <p className="dl-muted">
          Draw a wire to its port. {value !== null && "Until then, this value runs."}
        </p>
      )}
      {error && <p className="dl-error">{error}</p>}
    </div>
  );
}

export function dataOf(node: GraphNode): DataSource | undefined {
  const value = Object.values(node.args).find((each) => tagOf(each) === "data");
  return value ? bodyOf<DataSource>(value) : undefined;
}

function DataField({ node, param }: Props) {
  const editor = useEditor();
  const source = dataOf(node);
  const choose = () =>
    editor.set({ dialog: { kind: "data", node: node.name, key: param.name, source } });
  return (
    <div className="dl-field dl-data">
      <strong className="dl-clip" title={source?.path ?? undefined}>
        {source?.path?.split("/").at(-1) ?? source?.format}
      </strong>
      <span className="dl-muted">
        {[source?.path && source.format, source?.split, source?.summary]
          .filter(Boolean)
          .join(" · ")}
      </span>
      <button type="button" className="dl-button" onClick={choose}>
        <FolderOpen /> Choose data
      </button>
    </div>
  );
}

/** The data's fields as switches. The node's own outputs say which are on. */
export function FieldSwitches({ node, param, offered }: Props & { offered: string[] }) {
  const editor = useEditor();
  const asked = [node.args[param.name] ?? node.outputs.map((port) => port.key)].flat();
  const toggle = (field: string) => {
    const value = offered.filter((each) => asked.includes(each) !== (each === field));
    editor.run("set_value", { node: node.name, key: param.name, value });
  };
  return (
    <div className="dl-field">
      <span className="dl-field-name">{param.name}</span>
      <div className="dl-chips">
        {offered.map((field) => (
          <button
            key={field}
            type="button"
            aria-pressed={asked.includes(field)}
            onClick={() => toggle(field)}
          >
            {field}
          </button>
        ))}
      </div>
    </div>
  );
}
