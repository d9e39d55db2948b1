import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { ICommandPalette, WidgetTracker } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import { IMainMenu } from "@jupyterlab/mainmenu";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { LabIcon } from "@jupyterlab/ui-components";
import { insertCells, insertGraph } from "./cells";
import { type GraphDocument, GraphDocumentFactory } from "./document";
import { editorsIn, onAnnounce } from "./editor";
import { addKernelCommands, onKernelEnd } from "./kernels";

const FILE_TYPE = "dalilab";
const FACTORY = "DALI Pipeline Editor";
const [CREATE, EXPORT, AS_NOTEBOOK] = [
  "dali-lab:create",
  "dali-lab:export",
  "dali-lab:as-notebook",
];

const icon = new LabIcon({
  name: "dali-lab:graph",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
    <path d="M9 12c4 0 2-6 6-6M9 12c4 0 2 6 6 6" fill="none" stroke="#8a94a6" stroke-width="1.6"/>
    <rect x="1" y="8" width="8" height="8" rx="2" fill="#0f9f74"/>
    <rect x="15" y="2" width="8" height="8" rx="2" fill="#3b78f0"/>
    <rect x="15" y="14" width="8" height="8" rx="2" fill="#8b5cf6"/>
  </svg>`,
});

const documents: JupyterFrontEndPlugin<void> = {
  id: "dali-lab:documents",
  description: "Creates and opens .dalilab files.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  optional: [ILauncher, ICommandPalette, ILayoutRestorer, IDefaultFileBrowser, IMainMenu],
  activate(
    app: JupyterFrontEnd,
    rendermime: IRenderMimeRegistry,
    launcher: ILauncher | null,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
    browser: IDefaultFileBrowser | null,
    menu: IMainMenu | null,
  ) {
    const tracker = registerDocuments(app, rendermime);
    restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: FACTORY }),
      name: ({ context }) => context.path,
    });
    addCommands(app, tracker, () => browser?.model.path ?? "");
    const inFront = () => tracker.find((each) => each === app.shell.currentWidget);
    if (menu) addKernelCommands(app, menu, () => inFront()?.context.sessionContext);
    launcher?.add({ command: CREATE, category: "Other", rank: 0, args: { isLauncher: true } });
    for (const command of [CREATE, EXPORT, AS_NOTEBOOK]) {
      palette?.addItem({ command, category: "DALI Pipeline" });
    }
    for (const command of [EXPORT, AS_NOTEBOOK]) {
      app.contextMenu.addItem({ command, selector: ".lm-TabBar-tab.jp-mod-current.dl-tab" });
    }
  },
};

function registerDocuments(app: JupyterFrontEnd, rendermime: IRenderMimeRegistry) {
  const tracker = new WidgetTracker<GraphDocument>({ namespace: "dali-lab" });
  app.docRegistry.addFileType({
    name: FILE_TYPE,
    displayName: "DALI Pipeline",
    extensions: [".dalilab"],
    mimeTypes: ["application/json"],
    icon,
  });
  const factory = new GraphDocumentFactory(
    {
      name: FACTORY,
      fileTypes: [FILE_TYPE],
      defaultFor: [FILE_TYPE],
      preferKernel: true,
      canStartKernel: true,
      shutdownOnClose: true,
    },
    rendermime,
    app.serviceManager.contents,
  );
  factory.widgetCreated.connect((_, widget) => {
    widget.title.icon = icon;
    widget.title.className += " dl-tab";
    widget.context.pathChanged.connect(() => tracker.save(widget));
    tracker.add(widget);
  });
  app.docRegistry.addWidgetFactory(factory);
  return tracker;
}

function addCommands(
  { commands, shell }: JupyterFrontEnd,
  tracker: WidgetTracker<GraphDocument>,
  folder: () => string,
) {
  const isEnabled = () => !!tracker.currentWidget && tracker.currentWidget === shell.currentWidget;
  commands.addCommand(CREATE, {
    label: ({ isLauncher }) => (isLauncher ? "DALI Pipeline" : "New DALI Pipeline"),
    caption: "Build a DALI pipeline from a template",
    icon: ({ isLauncher }) => (isLauncher ? icon : undefined),
    async execute({ cwd }) {
      const args = { path: cwd ?? folder(), type: "file", ext: ".dalilab" };
      const { path } = await commands.execute("docmanager:new-untitled", args);
      return commands.execute("docmanager:open", { path, factory: FACTORY });
    },
  });
  commands.addCommand(EXPORT, {
    label: "Export DALI Pipeline…",
    isEnabled,
    execute: () => tracker.currentWidget?.editor?.set({ dialog: { kind: "save", what: "module" } }),
  });
  commands.addCommand(AS_NOTEBOOK, {
    label: "Open DALI Pipeline as Notebook",
    isEnabled,
    async execute() {
      const current = tracker.currentWidget;
      const sources = await current?.editor?.run<string[]>("notebook_cells");
      if (!current || !sources) return;
      const panel: NotebookPanel = await commands.execute("notebook:create-new", {
        cwd: PathExt.dirname(current.context.path),
        kernelName: current.context.sessionContext.session?.kernel?.name,
      });
      await panel.context.ready;
      insertCells(panel, 0, sources);
    },
  });
}

const cells: JupyterFrontEndPlugin<void> = {
  id: "dali-lab:cells",
  description:
    "Inserts the code of an editor's graph as a cell, and tells editors when their kernel ends.",
  autoStart: true,
  requires: [INotebookTracker],
  activate(_, notebooks: INotebookTracker) {
    document.body.dataset.daliLabExtension = "true";
    notebooks.widgetAdded.connect((_, panel) =>
      onKernelEnd(panel.sessionContext, () => {
        for (const editor of editorsIn(panel.node)) editor.disconnect();
      }),
    );
    onAnnounce(document, "cell", (_, from) => {
      const panel = notebooks.find((each) => each.node.contains(from));
      if (panel) insertGraph(panel, from);
    });
  },
};

export default [documents, cells];
