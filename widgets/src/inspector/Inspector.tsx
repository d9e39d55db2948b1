import { TriangleAlert } from "lucide-react";
import { useEditor, useEditorState } from "../editor";
import { RemedyButton } from "../parts/RemedyButton";
import { cardOf, nodeNamed } from "../state";
import type { Batch, Scene } from "../types";
import { AuditPane } from "./AuditPane";
import { BaselinePane } from "./BaselinePane";
import { CodePane } from "./CodePane";
import { Gallery } from "./Gallery";
import { Journey } from "./Journey";
import { ProfilePane } from "./ProfilePane";
import { SampleBar } from "./SampleBar";
import { batchIsFresh, currentFailure, OVERLAYS, TABS } from "./state";
import { Table } from "./Table";

export function Inspector() {
  const editor = useEditor();
  const tab = useEditorState((state) => state.tab);
  const ofSamples = !["Audit", "Profile", "Code"].includes(tab);
  return (
    <div className="dl-inspector">
      <header>
        <div role="tablist">
          {TABS.map((name) => (
            <button
              key={name}
              type="button"
              role="tab"
              aria-selected={name === tab}
              onClick={() => editor.show(name)}
            >
              {name}
            </button>
          ))}
        </div>
        {ofSamples && tab !== "Table" && <OverlaySwitches />}
      </header>
      {tab === "Audit" && <AuditPane />}
      {tab === "Profile" && <ProfilePane />}
      {tab === "Code" && <CodePane />}
      {tab === "A/B" && <BaselinePane />}
      {tab === "Journey" && <Journey />}
      {["Batch", "Compare", "Table"].includes(tab) && <BatchPane />}
      {ofSamples && <SampleBar />}
    </div>
  );
}

function BatchPane() {
  const editor = useEditor();
  const tab = useEditorState((state) => state.tab);
  const batch = useEditorState((state) => state.batch);
  const failure = useEditorState(currentFailure);
  const fresh = useEditorState(batchIsFresh) && !failure;
  const node = useEditorState((state) => state.node);
  const status = fresh ? "fresh" : failure ? "stale" : "updating";
  const culprit = useEditorState((state) => failure?.culprit && cardOf(state, failure.culprit));
  const remedy = useEditorState((state) => nodeNamed(state, culprit ?? "")?.remedy);
  const held = useEditorState((state) => state.held);

  return (
    <>
      {failure && (
        <div className="dl-failure" role="alert">
          <TriangleAlert />
          <span>{failure.text}</span>
          <RemedyButton remedy={remedy} />
          <button
            type="button"
            className="dl-button"
            onClick={() =>
              culprit && culprit !== node ? editor.select([culprit]) : editor.run("refresh")
            }
          >
            {culprit && culprit !== node ? "Go to it" : "Run again"}
          </button>
        </div>
      )}
      <div className="dl-batch" data-status={status} data-node={batch?.node}>
        {batch && tab === "Table" && <Table batch={batch} />}
        {batch && tab !== "Table" && (
          <Gallery
            pictures={batch}
            columns={batch.columns}
            kind={tab === "Compare" ? "compare" : "batch"}
            version={held ? [batch.stamp, batch.node, batch.compared] : null}
          />
        )}
        {!batch && !failure && <p className="dl-placeholder">Starting DALI…</p>}
        {batch && !fresh && (
          <span className="dl-stale">
            {failure ? `Stale: the last good batch, at ${batch.node}` : "Updating"}
          </span>
        )}
      </div>
    </>
  );
}

function OverlaySwitches() {
  const editor = useEditor();
  const overlays = useEditorState((state) => state.overlays);
  const batch = useEditorState((state) => state.batch);
  return (
    <div className="dl-chips">
      {OVERLAYS.filter((name) => batch && has(batch, name)).map((name) => (
        <button
          key={name}
          type="button"
          aria-pressed={overlays[name]}
          onClick={() => editor.set({ overlays: { ...overlays, [name]: !overlays[name] } })}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

const DRAWN_FROM = { boxes: "box", names: "name", quads: "quad", keypoints: "points" } as const;

function has(batch: Batch, overlay: (typeof OVERLAYS)[number]): boolean {
  const shows = (scene: Scene | null) => {
    if (!scene || "values" in scene) return false;
    if (overlay === "masks") return !!scene.regions;
    return scene.objects.some((object) => object[DRAWN_FROM[overlay]]);
  };
  return batch.samples.some((sample) => shows(sample.after) || shows(sample.before));
}
