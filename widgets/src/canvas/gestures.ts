/** Turns what the mouse does on the canvas into commands. */

import { type ReactFlowProps, useReactFlow } from "@xyflow/react";
import { useMemo, useRef, useState } from "react";
import { useEditor } from "../editor";
import { type FlowEdge, type FlowNode, nodeNamed, type Slot, selectedNodes } from "../state";
import type { End, Kind, Place, Wire } from "../types";
import { nearestWire } from "./aiming";
import { WIDTH } from "./boxes";

export const DRAGGED_OPERATOR = "application/x-dali-lab-operator";

type Pointed = { clientX: number; clientY: number } | TouchEvent;

const pointOf = (event: Pointed) => {
  const { clientX = 0, clientY = 0 } = ("clientX" in event ? event : event.changedTouches[0]) ?? {};
  return { x: clientX, y: clientY };
};

export function useGestures() {
  const editor = useEditor();
  const flow = useReactFlow<FlowNode, FlowEdge>();
  /** What is being drawn, as in "from-sample", so that the style sheet can dim other ports. */
  const [drawing, setDrawing] = useState<string>();
  const rewiring = useRef(false);

  const handlers = useMemo((): ReactFlowProps<FlowNode, FlowEdge> => {
    const placeOf = (event: Pointed, left = 0): Place => {
      const { x, y } = flow.screenToFlowPosition(pointOf(event));
      return [Math.round(x - left), Math.round(y - 38)]; // the first port is under the mouse
    };
    const under = (event: Pointed, selector: string) => {
      const { x, y } = pointOf(event);
      return document.elementsFromPoint(x, y).flatMap((each) => each.closest(selector) ?? []);
    };
    const aim = (event: Pointed, suits = (_: Wire) => true) => {
      const { x, y } = pointOf(event);
      const open = editor
        .get()
        .edges.filter(({ data }) => data && !data.wire.fixed && suits(data.wire));
      const aimedAt = nearestWire(x, y, open)?.id;
      if (aimedAt !== editor.get().aimedAt) editor.set({ aimedAt });
    };
    const takeAim = (): Slot | null => {
      const { aimedAt } = editor.get();
      editor.set({ aimedAt: undefined });
      return aimedAt ? editor.slotIn(aimedAt) : null;
    };
    const kindAt = ([name, key]: End, side: "inputs" | "outputs"): Kind | undefined => {
      const kind = nodeNamed(editor.get(), name)?.[side].find((port) => port.key === key)?.kind;
      return kind === "sample" ? kind : kind === "wire" ? undefined : "tensor";
    };
    const openMenu = (event: React.MouseEvent | MouseEvent) => {
      event.preventDefault();
      const { left, top } = editor.root.getBoundingClientRect();
      editor.set({ menu: [event.clientX - left, event.clientY - top] });
    };

    return {
      onNodesChange: (changes) => {
        const before = editor.get().nodes;
        editor.set({ nodes: changes.applyTo(before) });
      },
      onEdgesChange: (changes) => editor.set(({ edges }) => ({ edges: changes.applyTo(edges) })),
      onSelectionChange: () => {
        const [only, ...more] = selectedNodes(editor.get());
        if (only && !more.length) editor.inspect(only);
      },
      onNodeClick: (event, node) => {
        if (!event.ctrlKey && !event.metaKey && !event.shiftKey) editor.select([node.id]);
      },
      onEdgeClick: (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        aim(event);
        const { aimedAt, edges } = editor.get();
        const marked = edges.map((edge) => ({ ...edge, selected: edge.id === aimedAt }));
        editor.set({ edges: marked, aimedAt: undefined });
      },
      onKeyUp: (event) => {
        const moved = editor.get().nodes.filter((node) => node.selected);
        if (event.key.startsWith("Arrow")) editor.run("move", { places: placesOf(moved) });
      },

      onNodeDrag: (event, { id, data: { node } }, nodes) => {
        if (nodes.length > 1 || !node.inputs.length || node.permanent) return;
        const givesSample = node.outputs[0]?.kind === "sample";
        const branches = editor.get().graph?.branches.filter(({ choice }) => choice === id) ?? [];
        const moving = [id, ...branches.flatMap((branch) => branch.nodes)];
        aim(
          event,
          ({ source, target, port }) =>
            ![source, target].some((end) => moving.includes(end)) &&
            (port === "sample") === givesSample,
        );
      },
      onNodeDragStop: async (_, node, nodes) => {
        const [places, target] = [placesOf(nodes), takeAim()?.target];
        const args = { node: node.id, place: places[node.id], target };
        const inserted = target && (await editor.run("insert", args)) !== undefined;
        if (inserted) editor.placing.makeRoomFor(node.id);
        else editor.run("move", { places });
      },
      onDragOver: (event) => {
        if (!event.dataTransfer.types.includes(DRAGGED_OPERATOR)) return;
        event.preventDefault();
        event.stopPropagation();
        aim(event);
      },
      onDrop: (event) => {
        const op = event.dataTransfer.getData(DRAGGED_OPERATOR);
        event.preventDefault();
        if (op) editor.add(op, takeAim() ?? { place: placeOf(event, WIDTH / 2) });
      },

      onConnectStart: (_, { nodeId, handleId, handleType }) => {
        const from = handleType === "source";
        const kind = kindAt([nodeId ?? "", handleId ?? ""], from ? "outputs" : "inputs");
        setDrawing(`${from ? "from" : "to"}-${kind}`);
      },
      onConnect: ({ source, sourceHandle, target, targetHandle }) => {
        editor.run("connect", { source: [source, sourceHandle], target: [target, targetHandle] });
      },
      onConnectEnd: (event, { fromHandle, toHandle }) => {
        setDrawing(undefined);
        const onEmptyCanvas = under(event, ".react-flow__pane")[0] && !under(event, ".dl-node")[0];
        if (!fromHandle || toHandle || !onEmptyCanvas || rewiring.current) return;
        const end: End = [fromHandle.nodeId, fromHandle.id ?? ""];
        const palette: Slot =
          fromHandle.type === "source"
            ? { place: placeOf(event), source: end, takes: kindAt(end, "outputs") }
            : { place: placeOf(event, WIDTH), target: end, gives: kindAt(end, "inputs") };
        editor.set({ palette: { ...palette, near: pointOf(event).x } });
      },
      onReconnectStart: () => {
        rewiring.current = true;
      },
      onReconnect: (old, { source, sourceHandle, target, targetHandle }) => {
        const ends = { source: [source, sourceHandle], target: [target, targetHandle] };
        editor.run("connect", { ...ends, instead: [old.target, old.targetHandle] });
      },
      onReconnectEnd: (_, edge, __, { toHandle }) => {
        rewiring.current = false;
        if (!toHandle)
          editor.run("delete", { nodes: [], wires: [[edge.target, edge.targetHandle]] });
      },

      onMouseMove: (event) => {
        editor.pointer = placeOf(event);
      },
      onDoubleClick: (event) => {
        if (under(event, ".dl-node, .dl-group > button")[0]) return;
        aim(event);
        const slot = takeAim() ?? { place: placeOf(event, WIDTH / 2) };
        editor.set({ palette: { ...slot, near: event.clientX } });
      },
      onNodeContextMenu: (event, node) => {
        if (!node.selected) editor.select([node.id]);
        openMenu(event);
      },
      onSelectionContextMenu: openMenu,
      onPaneContextMenu: openMenu,
    };
  }, [editor, flow]);

  return { drawing, handlers };
}

function placesOf(nodes: FlowNode[]): Record<string, Place> {
  return Object.fromEntries(nodes.map(({ id, position }) => [id, [position.x, position.y]]));
}
