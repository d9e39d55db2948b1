import { BaseEdge, type EdgeProps, getBezierPath } from "@xyflow/react";
import type { FlowEdge } from "../state";
import { PITCH } from "./layout";

/** Above a port, enough to clear its node's heading, and a branch's frame too. */
const [OVER_NODES, OVER_FRAMES] = [48, 72];
const REACH = 30;

/** A wire that arches where it would run behind the nodes between its ends. */
export function Arch(props: EdgeProps<FlowEdge>) {
  const { sourceX, sourceY, targetX, targetY, data, interactionWidth } = props;
  const level = Math.abs(targetY - sourceY) < 20 && targetX - sourceX > PITCH;
  const rise = data?.wire.skips ? OVER_FRAMES : level && data?.wire.port !== "sample" && OVER_NODES;
  if (!rise) return <BaseEdge path={getBezierPath(props)[0]} interactionWidth={interactionWidth} />;

  const top = Math.min(sourceY, targetY) - rise;
  const [up, down] = [sourceX + REACH, targetX - REACH];
  const path = `M${sourceX} ${sourceY} C${up} ${sourceY} ${sourceX} ${top} ${up + 8} ${top}
    H${down - 8} C${targetX} ${top} ${down} ${targetY} ${targetX} ${targetY}`;
  return <BaseEdge path={path} interactionWidth={interactionWidth} />;
}
