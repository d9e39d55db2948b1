import { BaseEdge, type EdgeProps, ViewportPortal } from "@xyflow/react";
import { createContext, useContext, useMemo } from "react";
import type { FlowEdge } from "../state";
import type { Box } from "./boxes";
import { route } from "./routes";

/** The cards that wires go round. */
export const Obstacles = createContext<Box[]>([]);

/** Enough to clear the heading of a branch's frame. */
const OVER_FRAME = 32;

export function WirePath(props: EdgeProps<FlowEdge>) {
  const { sourceX, sourceY, targetX, targetY, data, interactionWidth } = props;
  const cards = useContext(Obstacles);
  const isSample = data?.wire.port === "sample";
  // Wires from different ports mostly get different lanes.
  const aside = isSample ? 9 : 13 + 4 * (Math.abs(Math.round(sourceY / 18)) % 3);
  const above = data?.wire.skips || (isSample && targetX < sourceX) ? OVER_FRAME : aside;
  const { path, crosses } = useMemo(
    () => route([sourceX, sourceY], [targetX, targetY], cards, aside, above),
    [sourceX, sourceY, targetX, targetY, cards, aside, above],
  );
  return (
    <>
      <BaseEdge path={path} interactionWidth={interactionWidth} />
      {crosses && (
        <ViewportPortal>
          <svg className={`dl-over-cards dl-${isSample ? "sample" : "tensor"}`} aria-hidden="true">
            <path d={path} />
          </svg>
        </ViewportPortal>
      )}
    </>
  );
}
