// Server-sent events from a fetched body, because EventSource cannot send an Authorization header.

/** Calls `onEvent(name, data)` for each event, whose data is JSON, until the stream ends. */
export async function readEvents(body, onEvent) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  let name = "";
  let data = [];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinishedLine + chunk.value).split(/\r?\n/);
    unfinishedLine = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      else if (line.startsWith("data:")) data.push(line.slice("data:".length));
      else if (line === "") {
        if (data.length) onEvent(name, JSON.parse(data.join("\n")));
        [name, data] = ["", []];
      }
    }
  }
}
