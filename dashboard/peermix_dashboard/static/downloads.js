// Buttons that save a run's result files. A plain link could not carry the token.

import { explain, fetchFile } from "./api.js";
import { byId, element, showMessage, syncList } from "./dom.js";

const BLOB_LIFETIME_MS = 60_000;

async function save(runId, name, button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  showMessage(byId("action-error"), null);
  try {
    const link = element("a");
    link.href = URL.createObjectURL(await fetchFile(runId, name));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), BLOB_LIFETIME_MS);
  } catch (error) {
    showMessage(byId("action-error"), `Could not download ${name}. ${explain(error)}`);
    byId("action-error").scrollIntoView({ block: "nearest" });
  } finally {
    button.ariaBusy = null;
  }
}

export function showDownloads({ id, files = [] }) {
  byId("results").hidden = files.length === 0;
  syncList(byId("files"), files, {
    key: (name) => `${id}/${name}`,
    create(name) {
      const button = element("button", "", name);
      button.addEventListener("click", () => save(id, name, button));
      return element("li", "", button);
    },
  });
}
