import { useEditor } from "../editor";
import { useAnswer } from "../parts/hooks";

export function Templates() {
  const editor = useEditor();
  const { result = [] } = useAnswer<{ name: string; doc: string }[]>("templates", {});
  return (
    <div className="dl-templates">
      <h3>Start a pipeline</h3>
      <p className="dl-muted">Each starts on the demo data. Choose your own in its first node.</p>
      <div>
        {result.map(({ name, doc }) => (
          <button key={name} type="button" onClick={() => editor.run("use_template", { name })}>
            <strong>{name}</strong>
            <span className="dl-muted">{doc}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
