// Saving files. A plain link could not carry the token.

import { explain, fetchFile } from "./api.js";
import { button, byId, element, showMessage, syncList, whileBusy } from "./dom.js";

const BLOB_LIFETIME_MS = 60_000;

export function saveBlob(blob, name) {
  const link = Object.assign(element("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), BLOB_LIFETIME_MS);
}

async function save(runId, name) {
  showMessage(byId("action-error"), null);
  try {
    saveBlob(await fetchFile(runId, name), name);
  } catch (error) {
    showMessage(byId("action-error"), `Could not download ${name}. ${explain(error)}`);
    byId("action-error").scrollIntoView({ block: "nearest" });
  }
}

export function showDownloads({ id, files = [] }) {
  byId("results").hidden = files.length === 0;
  syncList(byId("files"), files, {
    key: (name) => `${id}/${name}`,
    create: (name) =>
      element(
        "li",
        "",
        button(name, "", ({ target }) => whileBusy(target, () => save(id, name))),
      ),
  });
}
