import { BaseEdge, type EdgeProps } from "@xyflow/react";

/** High enough above a port to clear its node's heading and a branch's frame. */
const RISE = 72;
const REACH = 30;

/** A wire that passes over the nodes between its ends, so that their chain can stay straight. */
export function Arch({ sourceX, sourceY, targetX, targetY, interactionWidth }: EdgeProps) {
  const top = Math.min(sourceY, targetY) - RISE;
  const [up, down] = [sourceX + REACH, targetX - REACH];
  const path = `M${sourceX} ${sourceY} C${up} ${sourceY} ${sourceX} ${top} ${up + 8} ${top}
    H${down - 8} C${targetX} ${top} ${down} ${targetY} ${targetX} ${targetY}`;
  return <BaseEdge path={path} interactionWidth={interactionWidth} />;
}
