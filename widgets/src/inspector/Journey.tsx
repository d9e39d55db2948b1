import { useEditor, useEditorState } from "../editor";
import { Counts, Losses } from "./Account";
import { Partners } from "./Partners";
import { SceneView } from "./SceneView";

/** One sample at every node that it goes through. */
export function Journey() {
  const editor = useEditor();
  const nodes = useEditorState((state) => state.graph?.nodes) ?? [];
  const cards = useEditorState((state) => state.cards);
  const view = useEditorState((state) => state.view);
  const inspected = useEditorState((state) => state.node);
  const samples = useEditorState((state) => state.batch?.samples) ?? [];
  const followed = samples.find((sample) => sample.index === view?.sampling.focus) ?? samples[0];

  return (
    <div className="dl-journey">
      <div className="dl-chips">
        <span className="dl-muted">Sample</span>
        {samples.map(({ index }) => (
          <button
            key={index}
            type="button"
            aria-pressed={index === followed?.index}
            onClick={() => editor.sample({ focus: index })}
          >
            {index}
          </button>
        ))}
        <span className="dl-clip">{followed?.file}</span>
      </div>
      <ol>
        {nodes.map(({ name, runs }) => {
          const card = cards.get(name);
          if (!runs || !card || !(card.onPath || card.error)) return null;
          const scene = card.scene ?? null;
          const size = scene && "width" in scene && `${scene.height}x${scene.width}`;
          return (
            <li
              key={name}
              data-name={name}
              data-stale={card.stamp !== view?.stamp}
              data-pictured={!!size}
            >
              <button
                type="button"
                aria-pressed={name === inspected}
                onClick={() => editor.select([name])}
              >
                {card.error ? (
                  <p className="dl-error">{card.error}</p>
                ) : (
                  <SceneView scene={scene} />
                )}
              </button>
              <strong className="dl-clip">{name}</strong>
              <span className="dl-muted">
                {size} {card.dtype}
              </span>
              {card.account && <Counts account={card.account} />}
              {card.caption && <span className="dl-caption">{card.caption}</span>}
              {!!card.partners?.length && (
                <div className="dl-partners">
                  <Partners partners={card.partners} small />
                </div>
              )}
              {Object.entries(card.drawn ?? {}).map(([key, value]) => (
                <span key={key} className="dl-draw">
                  <span className="dl-clip">{key}</span> <b>{value}</b>
                </span>
              ))}
              <Losses account={card.account} />
            </li>
          );
        })}
      </ol>
    </div>
  );
}
