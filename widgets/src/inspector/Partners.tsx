import type { Partner } from "../types";
import type { Marks } from "./Overlays";
import { SceneView } from "./SceneView";

/** The other records that mixing nodes took for a sample. */
export function Partners({ partners, ...marks }: { partners: Partner[] } & Marks) {
  return partners.map(({ index, file, scene }, place) => (
    <div
      key={place}
      className="dl-partner"
      data-partner={index}
      data-place={place}
      title={`Partner: record ${index} ${file}`}
    >
      <SceneView scene={scene} {...marks} />
      <span>
        <b>+{index}</b>
        {/* File names differ most at their ends, so it is the start that is cut. */}
        <span className="dl-clip" dir="rtl">
          <bdi>{file}</bdi>
        </span>
      </span>
    </div>
  ));
}
