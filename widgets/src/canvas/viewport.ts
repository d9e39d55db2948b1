/** Keeps the cards apart and in view. */

import { useNodesInitialized, useReactFlow } from "@xyflow/react";
import { useCallback, useEffect, useRef } from "react";
import { useEditor, useEditorState } from "../editor";
import { type Box, boxOf, contains, overlap, union } from "./boxes";
import { FIT, MARGIN, type Size } from "./layout";

/** Below this zoom a card's small print cannot be read, and makes way for a larger name. */
export const COMPACT_ZOOM = 0.72;
/** Below this zoom a thumbnail is a speck, and not worth computing. */
const THUMBNAIL_ZOOM = 0.25;
/** A graph whose names could not be read if it were shown whole is shown in part. */
const [LEAST_WHOLE_ZOOM, PARTIAL_ZOOM] = [0.32, 0.6];

const zoomFor = ({ left, top, right, bottom }: Box, { width, height }: Size) =>
  Math.min(
    (width - 2 * MARGIN.x) / (right - left),
    (height - MARGIN.top - MARGIN.bottom) / (bottom - top),
  );

/** `boxes` are those of the cards that are at rest. */
export function useViewportKeeping({ width, height }: Size, boxes: Box[]) {
  const editor = useEditor();
  const flow = useReactFlow();
  const ready = useNodesInitialized();
  const refits = useEditorState((state) => state.refits);
  const seen = useRef({ occasion: "", count: 0 });

  const sight = useCallback((): Box => {
    const { x, y, zoom } = flow.getViewport();
    const [left, top] = [-x / zoom, -y / zoom];
    return { left, top, right: left + width / zoom, bottom: top + height / zoom };
  }, [flow, width, height]);

  const look = useCallback(() => {
    const shown = editor.get().nodes.filter((node) => overlap(boxOf(node), sight()));
    editor.set({ inSight: flow.getZoom() < THUMBNAIL_ZOOM ? [] : shown.map((node) => node.id) });
  }, [editor, flow, sight]);

  /** Moves the view no further than it takes to show the box, and never zooms in. */
  const reveal = useCallback(
    async (box: Box) => {
      if (contains(sight(), box)) return;
      const now = flow.getViewport();
      const zoom = Math.min(now.zoom, zoomFor(box, { width, height }));
      const within = (at: number, low: number, high: number) => Math.max(Math.min(at, high), low);
      const x = within(now.x, MARGIN.x - box.left * zoom, width - MARGIN.x - box.right * zoom);
      const y = within(
        now.y,
        MARGIN.top - box.top * zoom,
        height - MARGIN.bottom - box.bottom * zoom,
      );
      await flow.setViewport({ x, y, zoom });
    },
    [flow, sight, width, height],
  );

  useEffect(() => {
    if (!ready || !width || !boxes.length) return;
    // The command that made these boxes may still have to say which cards give way.
    const timer = setTimeout(async () => {
      if (editor.get().nodes.some((node) => node.dragging) || editor.placing.separate()) return;
      const [all, occasion] = [union(boxes), `${refits} ${width} ${height}`];
      const [isNew, hasGrown] = [
        seen.current.occasion !== occasion,
        boxes.length > seen.current.count,
      ];
      const [now, best] = [flow.getZoom(), zoomFor(all, { width, height })];
      const fitsWhole = best >= LEAST_WHOLE_ZOOM;
      const isNeedlesslySmall = now < COMPACT_ZOOM && best > 1.2 * now;
      seen.current = { occasion, count: boxes.length };
      if (!editor.placing.steered) {
        if (isNew || (fitsWhole && isNeedlesslySmall))
          await flow.fitView({ ...FIT, minZoom: fitsWhole ? 0.02 : PARTIAL_ZOOM });
        else if (fitsWhole) await reveal(all);
      }
      const chosen = editor.get().nodes.filter((node) => node.selected);
      if ((isNew || hasGrown) && chosen.length) await reveal(union(chosen.map(boxOf)));
      look();
    });
    return () => clearTimeout(timer);
  }, [editor, flow, look, reveal, ready, boxes, refits, width, height]);

  return {
    onMoveEnd: look,
    onMove: (event: unknown) => {
      editor.placing.steered ||= !!event;
    },
  };
}
