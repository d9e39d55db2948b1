import { EyeOff, Trash2 } from "lucide-react";
import { useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useAnswer } from "../parts/hooks";
import { IconButton } from "../parts/IconButton";
import { TextBox } from "../parts/TextBox";
import { nodeNamed } from "../state";
import type { GraphNode, Param, Schema } from "../types";
import { dataOf, Field, FieldSwitches } from "./Field";

/** A node with more arguments than this shows only those that matter most, at first. */
const FEW = 6;

const isDial = (param: Param) => param.kind === "float" && param.default !== null && !param.vector;

export function Form() {
  const node = useEditorState((state) => nodeNamed(state, state.node));
  return (
    <div className="dl-form">
      {node && <NodeForm key={`${node.name} ${node.op}`} node={node} />}
    </div>
  );
}

/** Transforms never change, so each is asked for once. Other operators can be defined again. */
function useSchema(op: string): Schema | undefined {
  const { schemas } = useEditor();
  const definitions = useEditorState((state) => state.definitions);
  const known = schemas.get(op);
  const { result, fresh } = useAnswer<Schema>("schema", known ? null : { op }, definitions);
  if (result && fresh && op.startsWith("T.")) schemas.set(op, result);
  return known ?? result;
}

function NodeForm({ node }: { node: GraphNode }) {
  const editor = useEditor();
  const schema = useSchema(node.op);
  // Decided once, so that a field does not jump away while it is being edited.
  const [given] = useState(Object.keys(node.args));
  const params = schema?.params ?? [];
  const matters = (param: Param) =>
    params.length <= FEW ||
    param.required ||
    param.main ||
    param.suggested !== null ||
    given.includes(param.name) ||
    (node.family !== "tensor" && (params.indexOf(param) < 2 || isDial(param)));
  const rest = params.filter((param) => !matters(param));
  const offered = dataOf(node)?.fields;
  const field = (param: Param) =>
    offered && param.kind === "str" && param.vector ? (
      <FieldSwitches key={param.name} node={node} param={param} offered={offered} />
    ) : (
      <Field key={param.name} node={node} param={param} />
    );

  return (
    <>
      <header data-family={node.family}>
        <TextBox
          label="Node name"
          className="dl-form-name"
          value={node.group?.name ?? node.name}
          disabled={node.permanent}
          onCommit={(name) =>
            editor.rename(node.name, name).catch((error) => editor.notify(error.message, true))
          }
        />
        {!node.permanent && (
          <>
            <IconButton
              label="Bypass"
              icon={EyeOff}
              aria-pressed={node.bypassed}
              onClick={() => editor.run("bypass", { nodes: [node.name] })}
            />
            <IconButton
              label="Delete"
              icon={Trash2}
              onClick={() => editor.run("delete", { nodes: [node.name], wires: [] })}
            />
          </>
        )}
      </header>
      <div className="dl-form-body">
        {node.group ? (
          <p className="dl-muted">
            A group of {node.group.summary}.{" "}
            <button
              type="button"
              className="dl-link"
              onClick={() => editor.run("toggle_group", { nodes: [node.name] })}
            >
              Open it
            </button>{" "}
            or{" "}
            <button
              type="button"
              className="dl-link"
              onClick={() => editor.run("ungroup", { nodes: [node.name] })}
            >
              ungroup it
            </button>
          </p>
        ) : (
          <p className="dl-muted" title={schema?.doc}>
            <code>{node.op}</code> {schema?.doc.split("\n\n")[0]}
          </p>
        )}
        {params.filter(matters).map(field)}
        {schema?.namedInputs && <NamedInputs node={node} />}
        {rest.length > 0 && (
          <details>
            <summary>{rest.length} more arguments</summary>
            {rest.map(field)}
          </details>
        )}
        {node.gives.length > 0 && (
          <details open={!params.length}>
            <summary>What it gives</summary>
            {node.gives.map(([name, type]) => (
              <div key={name} className="dl-row">
                <span className="dl-spacer dl-clip">{name}</span> <small>{type}</small>
              </div>
            ))}
          </details>
        )}
      </div>
    </>
  );
}

function NamedInputs({ node }: { node: GraphNode }) {
  const editor = useEditor();
  const named = node.inputs.filter(({ key, kind }) => kind === "tensor" && key in node.args);
  return named.map(({ key }) => (
    <div key={key} className="dl-field dl-row">
      <small>field</small>
      <TextBox
        label={`Name of ${key}`}
        value={key}
        onCommit={(name) => editor.run("rename_field", { node: node.name, key, name })}
      />
    </div>
  ));
}
