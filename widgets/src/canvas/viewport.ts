/** Keeps the cards apart and in view. */

import { useNodesInitialized, useReactFlow } from "@xyflow/react";
import { useCallback, useEffect, useRef } from "react";
import { useEditor, useEditorState } from "../editor";
import { type Box, boxOf, contains, overlap, union } from "./boxes";
import { FIT, type Size } from "./layout";

/** Below this zoom a thumbnail is a speck, and not worth computing. */
const THUMBNAIL_ZOOM = 0.25;
/** A graph whose names could not be read if it were shown whole is shown in part. */
const [LEAST_WHOLE_ZOOM, PARTIAL_ZOOM] = [0.36, 0.6];

/** `boxes` are those of the cards that are at rest. */
export function useViewportKeeping({ width, height }: Size, boxes: Box[]) {
  const editor = useEditor();
  const flow = useReactFlow();
  const ready = useNodesInitialized();
  const refits = useEditorState((state) => state.refits);
  const fitted = useRef("");

  const sight = useCallback((): Box => {
    const { x, y, zoom } = flow.getViewport();
    const [left, top] = [-x / zoom, -y / zoom];
    return { left, top, right: left + width / zoom, bottom: top + height / zoom };
  }, [flow, width, height]);

  const look = useCallback(() => {
    const seen = editor.get().nodes.filter((node) => overlap(boxOf(node), sight()));
    editor.set({ inSight: flow.getZoom() < THUMBNAIL_ZOOM ? [] : seen.map((node) => node.id) });
  }, [editor, flow, sight]);

  const revealSelection = useCallback(async () => {
    const chosen = editor.get().nodes.filter((node) => node.selected);
    if (!chosen.length || contains(sight(), union(chosen.map(boxOf)))) return;
    await flow.fitView({ ...FIT, nodes: chosen, maxZoom: flow.getZoom() });
  }, [editor, flow, sight]);

  useEffect(() => {
    if (!ready || !width || !boxes.length) return;
    // The command that made these boxes may still have to say which cards give way.
    const timer = setTimeout(async () => {
      if (editor.get().nodes.some((node) => node.dragging) || editor.placing.separate()) return;
      const occasion = `${refits} ${width} ${height}`;
      const [all, isNew] = [union(boxes), fitted.current !== occasion];
      const zoom = Math.min(width / (all.right - all.left), height / (all.bottom - all.top));
      const fitsWhole = zoom >= LEAST_WHOLE_ZOOM;
      fitted.current = occasion;
      if (!editor.placing.steered && (isNew || (fitsWhole && !contains(sight(), all)))) {
        await flow.fitView({ ...FIT, minZoom: fitsWhole ? 0.02 : PARTIAL_ZOOM });
      }
      if (isNew) await revealSelection();
      look();
    });
    return () => clearTimeout(timer);
  }, [editor, flow, look, sight, revealSelection, ready, boxes, refits, width, height]);

  return {
    onMoveEnd: look,
    onMove: (event: unknown) => {
      editor.placing.steered ||= !!event;
    },
  };
}
