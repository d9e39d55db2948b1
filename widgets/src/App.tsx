import { type PointerEvent, useEffect } from "react";
import { Banners, Notice } from "./Banners";
import { Canvas } from "./canvas/Canvas";
import { Menu } from "./canvas/Menu";
import { Palette } from "./canvas/Palette";
import { Templates } from "./canvas/Templates";
import { Dialogs } from "./Dialogs";
import { useEditor, useEditorState } from "./editor";
import { Form } from "./form/Form";
import { Inspector } from "./inspector/Inspector";
import { canvasShare } from "./state";
import { Toolbar } from "./Toolbar";

/** Most runs are over sooner, and show no sign of waiting. */
const SLOW_MILLISECONDS = 600;

export function App() {
  const editor = useEditor();
  const blank = useEditorState((state) => state.graph?.nodes.length === 1);
  const palette = useEditorState((state) => state.palette);
  const menu = useEditorState((state) => state.menu);
  const idle = useEditorState((state) => !!state.view && !state.busy && !state.pending);
  const working = useEditorState((state) => state.auditing || state.profiling);
  const share = useEditorState(canvasShare);
  useWantedCards();
  useEffect(() => {
    editor.root.setAttribute("aria-busy", String(!idle));
    // A delayed CSS transition would do the same, but makes the browser paint those parts twice.
    const markSlow = () => editor.root.setAttribute("data-slow", String(!idle || working));
    const timer = setTimeout(markSlow, idle && !working ? 0 : SLOW_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [editor, idle, working]);

  const resize = (event: PointerEvent) => {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const { height } = editor.root.getBoundingClientRect();
    const top = event.currentTarget.previousElementSibling?.getBoundingClientRect().top ?? 0;
    editor.set({ share: Math.min(Math.max((event.clientY - top) / height, 0.12), 0.8) });
  };

  return (
    <>
      <Toolbar />
      <Banners />
      <div className="dl-upper" style={{ flexBasis: blank ? "100%" : `${share * 100}%` }}>
        <Canvas />
        {blank && <Templates />}
      </div>
      {!blank && (
        <>
          <div
            className="dl-splitter"
            onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
            onPointerMove={resize}
          />
          <div className="dl-lower">
            <Form />
            <Inspector />
          </div>
        </>
      )}
      {palette && <Palette slot={palette} />}
      {menu && <Menu at={menu} />}
      <Dialogs />
      <Notice />
    </>
  );
}

/** A journey needs a card for every node, and the canvas for those in sight. */
function useWantedCards() {
  const editor = useEditor();
  const wanted = useEditorState(({ tab, nodes, inSight }) =>
    JSON.stringify(tab === "Journey" ? nodes.map((node) => node.id) : inSight),
  );
  useEffect(() => {
    editor.run("want_cards", { nodes: JSON.parse(wanted) });
  }, [editor, wanted]);
}
