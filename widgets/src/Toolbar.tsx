import { useReactFlow } from "@xyflow/react";
import {
  Download,
  Expand,
  GitFork,
  Keyboard,
  Network,
  Plus,
  Redo2,
  Save,
  Scan,
  Square,
  Undo2,
} from "lucide-react";
import { FIT } from "./canvas/layout";
import { useEditor, useEditorState } from "./editor";
import { IconButton } from "./parts/IconButton";

const WHY_WAITING =
  "While a cell runs, edits wait for it, unless JupyterLab's setting Kernel Comms over subshells is on.";

export function Toolbar() {
  const editor = useEditor();
  const flow = useReactFlow();
  const graph = useEditorState((state) => state.graph);
  const home = useEditorState((state) => state.home);
  const busy = useEditorState((state) => state.busy || state.auditing || state.profiling);
  const waiting = useEditorState((state) => state.pending > 0 && state.connected);
  const selection = useEditorState((state) => state.nodes.some((node) => node.selected));

  const fullScreen = () =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : editor.root.requestFullscreen().catch((error) => editor.notify(error.message, true));
  const stop = () => {
    for (const command of ["stop", "stop_audit", "stop_profile"]) editor.run(command);
  };

  return (
    <div className="dl-toolbar">
      <button type="button" className="dl-button" onClick={() => editor.openPalette()}>
        <Plus /> Add node
      </button>
      <button
        type="button"
        className="dl-button"
        title={selection ? undefined : "Select nodes first"}
        disabled={!selection}
        onClick={({ currentTarget }) => editor.set({ menu: [currentTarget.offsetLeft, 38] })}
      >
        <GitFork /> Selection
      </button>
      <hr />
      <IconButton
        label="Undo"
        icon={Undo2}
        disabled={!graph?.canUndo}
        onClick={() => editor.run("undo")}
      />
      <IconButton
        label="Redo"
        icon={Redo2}
        disabled={!graph?.canRedo}
        onClick={() => editor.run("redo")}
      />
      <hr />
      <IconButton label="Lay out" icon={Network} onClick={() => editor.placing.arrange()} />
      <IconButton
        label="Fit to view"
        icon={Scan}
        onClick={() => flow.fitView({ ...FIT, duration: 200 })}
      />
      <IconButton label="Full screen" icon={Expand} onClick={fullScreen} />
      <IconButton
        label="Keys"
        icon={Keyboard}
        onClick={() => editor.set({ dialog: { kind: "keys" } })}
      />
      <span className="dl-spacer" />
      {waiting && (
        <span className="dl-waiting dl-muted dl-clip" title={WHY_WAITING}>
          Waiting for the kernel
        </span>
      )}
      {busy && (
        <span className="dl-running">
          <span className="dl-spinner" /> Running
          <button type="button" className="dl-button" onClick={stop}>
            <Square /> Stop
          </button>
        </span>
      )}
      {home?.file && !home.document && (
        <span className="dl-muted dl-clip">
          {home.conflict || home.fault ? "Not saved to" : "Saves to"} {home.file}
        </span>
      )}
      {!home?.document && (
        <IconButton
          label="Save the graph as"
          icon={Save}
          onClick={() => editor.set({ dialog: { kind: "save", what: "graph" } })}
        />
      )}
      <button
        type="button"
        className="dl-button dl-primary"
        onClick={() => editor.set({ dialog: { kind: "save", what: "module" } })}
      >
        <Download /> Export
      </button>
    </div>
  );
}
