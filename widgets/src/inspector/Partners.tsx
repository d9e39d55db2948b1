import type { Partner } from "../types";
import { SceneView } from "./SceneView";

/** The other records that a mixing node took for a sample. */
export function Partners({ partners }: { partners: Partner[] }) {
  return partners.map(({ index, scene }, place) => (
    <div key={place} className="dl-partner" data-partner={index}>
      <SceneView scene={scene} small />
      <b title={`Partner: record ${index}`}>+{index}</b>
    </div>
  ));
}
