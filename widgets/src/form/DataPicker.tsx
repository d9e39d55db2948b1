import { CornerLeftUp, File, Folder } from "lucide-react";
import { useState } from "react";
import { useEditor } from "../editor";
import { useAnswer } from "../parts/hooks";
import { FormDialog } from "../parts/Modal";
import type { DataSource } from "../types";

interface Listing {
  folder: string;
  parent: string;
  images: number;
  unlisted: number;
  entries: { name: string; path: string; folder: boolean }[];
}

interface Props {
  node: string;
  argument: string;
  source: DataSource | undefined;
}

export function DataPicker({ node, argument: key, source }: Props) {
  const editor = useEditor();
  const [path, setPath] = useState(source?.path ?? "");
  const [options, setOptions] = useState({
    split: source?.split ?? "",
    images: source?.images ?? "",
    format: "",
  });
  const { result: listing, error } = useAnswer<Listing>("browse", { path });
  const open = () =>
    editor.request("open_data", { node, key, path: path || listing?.folder, ...options });
  const openDemo = () =>
    editor.run("open_data", { node, key, path: null }).then(() => editor.close());

  const entry = (name: string, target: string, Icon: typeof File) => (
    <button key={name} type="button" aria-pressed={target === path} onClick={() => setPath(target)}>
      <Icon /> <span className="dl-clip">{name}</span>
    </button>
  );
  return (
    <FormDialog title="Choose data" className="dl-wide" verb="Open" onSubmit={open}>
      <label>
        A data set's folder, or its annotation file
        <input
          aria-label="Path"
          placeholder={listing?.folder}
          value={path}
          onChange={(event) => setPath(event.target.value)}
        />
      </label>
      <div className="dl-listing">
        {listing && entry("..", listing.parent, CornerLeftUp)}
        {listing?.entries.map((each) => entry(each.name, each.path, each.folder ? Folder : File))}
        {!!listing?.unlisted && <p className="dl-muted">{listing.unlisted} more: type the name</p>}
        {!!listing?.images && <p className="dl-muted">{listing.images} images</p>}
        {error && <p className="dl-error">{error}</p>}
      </div>
      <div className="dl-row">
        {(["split", "images", "format"] as const).map((name) => (
          <label key={name}>
            {name}
            <input
              placeholder="automatic"
              value={options[name]}
              onChange={(event) => setOptions({ ...options, [name]: event.target.value })}
            />
          </label>
        ))}
      </div>
      <button type="button" className="dl-link" onClick={openDemo}>
        Use the demo data
      </button>
    </FormDialog>
  );
}
