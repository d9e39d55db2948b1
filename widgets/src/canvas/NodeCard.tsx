import { Handle, type NodeProps, Position, useUpdateNodeInternals } from "@xyflow/react";
import { ChevronDown, ChevronUp, Layers, TriangleAlert } from "lucide-react";
import { type CSSProperties, memo, useEffect, useRef } from "react";
import { useShallow } from "zustand/shallow";
import { useEditor, useEditorState } from "../editor";
import { SceneView } from "../inspector/SceneView";
import { currentFailure } from "../inspector/state";
import { IconButton } from "../parts/IconButton";
import { RemedyButton } from "../parts/RemedyButton";
import { cardOf, type FlowNode } from "../state";
import type { Card, GraphNode } from "../types";

export const NodeCard = memo(
  function NodeCard({ data: { node } }: NodeProps<FlowNode>) {
    const card = useEditorState((state) => state.cards.get(node.name));
    const fresh = useEditorState((state) => !!card && card.stamp === state.view?.stamp);
    const inspected = useEditorState((state) => state.node === node.name);
    const failure = useEditorState((state) => {
      const failed = currentFailure(state);
      if (!failed?.culprit || cardOf(state, failed.culprit) !== node.name) return null;
      return node.group ? failed.text : failed.text.slice(node.name.length + 2);
    });
    const error = node.bypassed ? null : (node.problem ?? failure ?? (fresh && card?.error));
    const pictured = node.permanent || node.outputs[0]?.kind === "sample";
    const title = node.group?.name ?? node.name;
    const stale = !fresh || !!error || !node.runs;
    const status = node.bypassed ? "bypassed" : node.live ? null : "feeds no output";

    return (
      <div
        className="dl-node"
        data-family={node.family}
        data-inspected={inspected}
        data-bypassed={node.bypassed}
        data-live={node.live}
        data-failed={!!error}
      >
        <header title={`${node.name} (${node.op})`}>
          <strong className="dl-clip" style={{ "--letters": title.length } as CSSProperties}>
            {breakable(title)}
          </strong>
          {error && <TriangleAlert className="dl-alarm" aria-label="It has an error" />}
          {node.group && <Layers aria-label="A group" />}
          {node.python && <small title="Runs Python, which holds up DALI's threads">Python</small>}
        </header>
        <Ports node={node} card={stale ? undefined : card} />
        {node.live && (pictured || card?.scene) && (
          <div className="dl-thumbnail" data-stale={stale} data-pictured={pictured}>
            {card?.scene && <SceneView scene={card.scene} small />}
            {card?.came !== card?.of && (
              <span className="dl-count" title="Samples that went through this node">
                {card?.came} of {card?.of}
              </span>
            )}
          </div>
        )}
        {!!node.group?.bypassed && (
          <p className="dl-node-note">{node.group.bypassed} bypassed inside</p>
        )}
        {error ? (
          <div className="dl-node-error">
            <p title={error}>{error}</p>
            <RemedyButton remedy={node.remedy} />
          </div>
        ) : status ? (
          <footer>{status}</footer>
        ) : (
          <footer>
            <span className="dl-shape dl-clip" data-stale={stale} title={card?.shape}>
              {card?.shape}
            </span>
            <span className="dl-dtype" data-stale={stale}>
              {card?.dtype}
            </span>
            <span className="dl-device" data-device={node.device} title="In the GPU export">
              {node.device}
            </span>
          </footer>
        )}
      </div>
    );
  },
  (before, after) => before.data === after.data,
);

/** On a compact card, a long name breaks after its underscores. */
const breakable = (name: string) =>
  name.split(/(?<=[_/])/).map((part, number) => <span key={number}>{part}</span>);

function Ports({ node, card }: { node: GraphNode; card: Card | undefined }) {
  const editor = useEditor();
  const { name } = node;
  const unpacked = useEditorState((state) => state.unpacked.includes(name));
  const exposed = useEditorState(
    useShallow((state) => state.exposed.filter((end) => end[0] === name).map((end) => end[1])),
  );
  const waiting = exposed.filter((key) => !node.inputs.some((port) => port.key === key));
  const inputs = [...node.inputs, ...waiting.map((key) => ({ key, label: key, kind: "argument" }))];
  const outputs = node.outputs.filter((port) => unpacked || !port.tucked);

  const remeasure = useUpdateNodeInternals();
  const keys = JSON.stringify([inputs, outputs].map((ports) => ports.map((port) => port.key)));
  const measured = useRef(keys);
  useEffect(() => {
    if (measured.current !== keys) remeasure(name);
    measured.current = keys;
  }, [remeasure, name, keys]);

  const toggle = () =>
    editor.set((state) => ({
      unpacked: unpacked ? state.unpacked.filter((n) => n !== name) : [...state.unpacked, name],
    }));
  return (
    <div className="dl-ports">
      <div>
        {inputs.map(({ key, label, kind }) => (
          <div key={key} className="dl-port" title={label === key ? kind : `${key}: ${label}`}>
            <Handle type="target" position={Position.Left} id={key} className={`dl-${kind}`} />
            <span className="dl-clip">{key === "*" ? "+ field" : label}</span>
            {typeof node.args[key] === "number" && <span>= {node.args[key]}</span>}
            {card?.taken && key in node.args && kind !== "argument" && (
              <b title="Samples that took it">{card.taken[key] ?? 0}</b>
            )}
          </div>
        ))}
      </div>
      <div>
        {outputs.map(({ key, label, kind, type }) => (
          <div key={key} className="dl-port" title={type}>
            {kind === "sample" && node.outputs.some((port) => port.tucked) && (
              <IconButton
                label={unpacked ? "Hide the fields" : "Unpack the fields"}
                icon={unpacked ? ChevronUp : ChevronDown}
                className="nodrag"
                onClick={toggle}
              />
            )}
            <span className="dl-clip">{label}</span>
            <Handle type="source" position={Position.Right} id={key} className={`dl-${kind}`} />
          </div>
        ))}
      </div>
    </div>
  );
}
