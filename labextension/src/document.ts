/** A .dalilab file in a tab. JupyterLab owns the text, and a kernel of its own runs the editor. */

import { registerWidgetManager } from "@jupyter-widgets/jupyterlab-manager";
import { PathExt } from "@jupyterlab/coreutils";
import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import { OutputAreaModel, SimplifiedOutputArea } from "@jupyterlab/outputarea";
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { editorIn, onAnnounce } from "./editor";

const MODULE = "__import__('importlib').import_module('dali_lab.ui.lab')";

export class GraphDocument extends DocumentWidget<SimplifiedOutputArea> {
  /** The text that the editor is known to hold. */
  private known = "";
  private openedIn = "";

  constructor(context: DocumentRegistry.Context, rendermime: IRenderMimeRegistry) {
    const model = new OutputAreaModel({ trusted: true });
    super({ context, content: new SimplifiedOutputArea({ model, rendermime }) });
    this.addClass("dl-document");
    this.toolbar.hide();
    this.content.node.style.overflow = "auto";
    const session = context.sessionContext;
    session.kernelPreference = { ...session.kernelPreference, autoStartDefault: true };

    onAnnounce(this.node, "document", (text) => {
      this.known = text;
      if (text === context.model.toString()) return;
      context.model.fromString(text);
      context.model.dirty = true;
    });
    this.start(rendermime).catch((error) => this.say(`The editor did not start: ${error}`));
  }

  get editor() {
    return editorIn(this.node);
  }

  private async start(rendermime: IRenderMimeRegistry) {
    const { context } = this;
    const session = context.sessionContext;
    this.say("Starting the editor…");
    await context.ready;
    await session.ready;
    await session.session?.kernel?.info;
    if (this.isDisposed) return;
    // The manager looks for saved widgets in the model's metadata, which only notebooks have.
    Object.assign(context.model, { getMetadata: () => undefined });
    const manager = registerWidgetManager(context as never, rendermime, [][Symbol.iterator]());
    this.disposed.connect(() => manager.dispose());
    this.openedIn = PathExt.dirname(context.localPath);

    context.model.contentChanged.connect(this.onText, this);
    context.pathChanged.connect(this.onPath, this);
    session.kernelChanged.connect(this.launch, this);
    let restarting = false;
    session.statusChanged.connect((_, status) => {
      if (status === "idle" && restarting) this.launch();
      restarting = status.endsWith("restarting") || (restarting && status !== "idle");
    }, this);
    await this.launch();
  }

  private get relativePath() {
    return PathExt.relative(`/${this.openedIn}`, `/${this.context.localPath}`);
  }

  private async launch() {
    const kernel = this.context.sessionContext.session?.kernel;
    if (!kernel) return this.say("The editor needs a kernel. Open the file again.");
    this.known = this.context.model.toString();
    // JSON's strings are Python's too.
    const args = [this.relativePath, this.known].map((each) => JSON.stringify(each));
    const code = `${MODULE}.open_document(${args.join(", ")})`;
    this.content.future = kernel.requestExecute({ code, store_history: false }, false);
    const { content } = await this.content.future.done;
    if (content.status === "error") this.say(`${content.ename}: ${content.evalue}`);
  }

  /** After "Reload from Disk", or an edit of the same file as text. */
  private onText() {
    const text = this.context.model.toString();
    if (text === this.known) return;
    this.known = text;
    if (this.editor) this.editor.run("load_document", { text });
    else this.launch();
  }

  private onPath() {
    this.editor?.run("move_document", { path: this.relativePath });
  }

  private say(text: string) {
    this.content.model.clear();
    this.content.model.add({ output_type: "stream", name: "stdout", text: `\n  ${text}` });
  }
}

export class GraphDocumentFactory extends ABCWidgetFactory<GraphDocument> {
  constructor(
    options: DocumentRegistry.IWidgetFactoryOptions<GraphDocument>,
    private readonly rendermime: IRenderMimeRegistry,
  ) {
    super(options);
  }

  protected createNewWidget(context: DocumentRegistry.Context) {
    return new GraphDocument(context, this.rendermime.clone());
  }
}
