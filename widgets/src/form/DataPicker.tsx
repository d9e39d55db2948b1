import { CornerLeftUp, File, Folder } from "lucide-react";
import { useState } from "react";
import { useEditor } from "../editor";
import { useAnswer } from "../parts/hooks";
import { FormDialog } from "../parts/Modal";
import type { DataSource } from "../types";
import { DataOptions, type Offer, type Options } from "./DataOptions";
import { Derivation, derivationIn } from "./Derivation";

interface Listing {
  folder: string;
  parent: string;
  images: number;
  unlisted: number;
  entries: { name: string; path: string; folder: boolean }[];
}

interface Description extends Offer {
  large?: boolean;
  refusal?: string;
  summary?: string;
  problems: { text: string; fatal: boolean }[];
}

function Findings({ found, onCheck }: { found: Description; onCheck(): void }) {
  if (found.large) {
    return (
      <button type="button" className="dl-link" onClick={onCheck}>
        This may take long. Look for its formats, splits and problems
      </button>
    );
  }
  return (
    <>
      <p className={found.summary ? "" : "dl-muted"}>{found.summary ?? found.refusal}</p>
      {found.problems.map(({ text, fatal }) => (
        <p key={text} className={fatal ? "dl-error" : "dl-muted"}>
          {text}
        </p>
      ))}
    </>
  );
}

interface Props {
  node: string;
  argument: string;
  source: DataSource | undefined;
}

export function DataPicker({ node, argument: key, source }: Props) {
  const editor = useEditor();
  const { path: ownPath, ...ownOptions } = source?.options ?? {};
  const [path, setPath] = useState(String(source?.path ?? ownPath ?? ""));
  const [options, setOptions] = useState<Options>(ownOptions);
  const derivation = derivationIn(options);
  const isDemo = source?.format === "demo" || ownPath === "";
  const [checked, setChecked] = useState<string | null>(null);
  const go = (target: string) => {
    // Other options may be what the user came to keep, as when the data has moved.
    const { format: _, split: __, ...others } = options;
    setOptions(others);
    setPath(target);
  };
  const asked = path ? { path, options, thorough: checked === path } : null;
  const found = useAnswer<Description>("describe_data", asked);
  const { result: listing, error } = useAnswer<Listing>("browse", { path });
  // With no path, the dialog derives from the demo, or else opens the folder that it lists.
  const unnamed = isDemo && Object.keys(derivation).length ? null : listing?.folder;
  const open = () => editor.request("open_data", { node, key, path: path || unnamed, ...options });
  const openDemo = () =>
    editor.run("open_data", { node, key, path: null, ...derivation }).then(() => editor.close());

  const entry = (name: string, target: string, Icon: typeof File) => (
    <button key={name} type="button" aria-pressed={target === path} onClick={() => go(target)}>
      <Icon /> <span className="dl-clip">{name}</span>
    </button>
  );
  return (
    <FormDialog title="Choose data" className="dl-wide" verb="Open" onSubmit={open}>
      <label>
        A data set's folder, its annotation file, or a URL
        <input
          aria-label="Path"
          placeholder={listing?.folder}
          value={path}
          onChange={(event) => go(event.target.value)}
        />
      </label>
      <div className="dl-listing">
        {listing && entry("..", listing.parent, CornerLeftUp)}
        {listing?.entries.map((each) => entry(each.name, each.path, each.folder ? Folder : File))}
        {!!listing?.unlisted && <p className="dl-muted">{listing.unlisted} more: type the name</p>}
        {!!listing?.images && <p className="dl-muted">{listing.images} images</p>}
        {error && <p className="dl-error">{error}</p>}
      </div>
      <DataOptions offer={found.result} options={options} onChange={setOptions} />
      <Derivation options={options} onChange={setOptions} />
      <div className="dl-findings" role="status" aria-busy={!!asked && !found.fresh}>
        {asked && !found.fresh && <p className="dl-muted">Looking…</p>}
        {asked && found.fresh && found.error && <p className="dl-error">{found.error}</p>}
        {asked && found.fresh && !found.error && found.result && (
          <Findings found={found.result} onCheck={() => setChecked(path)} />
        )}
      </div>
      <button type="button" className="dl-link" onClick={openDemo}>
        Use the demo data
      </button>
    </FormDialog>
  );
}
