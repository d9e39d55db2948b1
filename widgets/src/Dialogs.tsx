import { Fragment, useState } from "react";
import { useEditor, useEditorState } from "./editor";
import { DataPicker } from "./form/DataPicker";
import { Zoom } from "./inspector/Zoom";
import { SHORTCUTS } from "./keys";
import { FormDialog, Modal } from "./parts/Modal";
import { SaveDialog } from "./SaveDialog";

export function Dialogs() {
  const dialog = useEditorState((state) => state.dialog);
  switch (dialog?.kind) {
    case "save":
      return <SaveDialog what={dialog.what} />;
    case "wrap":
      return <WrapDialog how={dialog.how} nodes={dialog.nodes} />;
    case "data":
      return <DataPicker node={dialog.node} argument={dialog.key} source={dialog.source} />;
    case "zoom":
      return <Zoom {...dialog} />;
    case "trust":
      return <TrustDialog />;
    case "keys":
      return <KeysDialog />;
    default:
      return null;
  }
}

function WrapDialog({ how, nodes }: { how: "repeat" | "some_of"; nodes: string[] }) {
  const editor = useEditor();
  const [counts, setCounts] = useState({ low: "1", high: "2" });
  const wrap = () =>
    editor.request("wrap", { kind: how, nodes, low: +counts.low, high: +counts.high });
  const count = (end: keyof typeof counts, label: string) => (
    <label>
      {label}
      <input
        type="number"
        required
        min={0}
        value={counts[end]}
        onChange={(event) => setCounts({ ...counts, [end]: event.target.value })}
      />
    </label>
  );
  return (
    <FormDialog title={how === "repeat" ? "Repeat" : "Apply some"} verb="Apply" onSubmit={wrap}>
      <p className="dl-muted">
        {how === "repeat"
          ? "How many times each sample goes through the selection. Each round is a copy with draws of its own."
          : `How many of the ${nodes.length} selected steps each sample goes through, in their order.`}
      </p>
      <div className="dl-row">
        {count("low", "At least")}
        {count("high", "At most")}
      </div>
    </FormDialog>
  );
}

function TrustDialog() {
  const editor = useEditor();
  const codes = useEditorState((state) => state.graph?.untrusted) ?? [];
  const places = useEditorState((state) => state.graph?.untrustedData) ?? [];
  const trust = () =>
    editor.request("trust", { shown: [...codes.map((code) => code.text), ...places] });
  return (
    <FormDialog title="Trust this graph" className="dl-wide" verb="Trust and run" onSubmit={trust}>
      {places.map((place) => (
        <p key={place} className="dl-wrapped">
          It uses <strong>{place}</strong>, with any credentials that this machine has for it.
        </p>
      ))}
      {codes.length > 0 && (
        <p className="dl-muted">Its code runs in your kernel, and can do anything that you can.</p>
      )}
      {codes.map(({ op, text, taken }) => (
        <Fragment key={op}>
          <strong>{op}</strong>
          {taken && <p className="dl-muted">Your own operator of this name stays as it is.</p>}
          <pre className="dl-code dl-wrapped">{text}</pre>
        </Fragment>
      ))}
    </FormDialog>
  );
}

const GESTURES = [
  ["Double-click", "Add a node there"],
  ["Shift+drag", "Select an area"],
  ["Ctrl+click", "Add to the selection"],
  ["Right-click", "Branch, repeat and more"],
];

function KeysDialog() {
  const keys = SHORTCUTS.map((each) => [each.keys[0], each.does]);
  return (
    <Modal title="Keys and gestures">
      <div className="dl-keys">
        {[...GESTURES, ...keys].map(([key, does]) => (
          <Fragment key={key}>
            <kbd>{key}</kbd>
            <span>{does}</span>
          </Fragment>
        ))}
      </div>
    </Modal>
  );
}
