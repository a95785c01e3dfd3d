// What the page shows is in its address, so that links and the Back button work.

export const MOST_COMPARED = 8;

export function readAddress() {
  const keys = new URLSearchParams(location.hash.slice(1));
  const compared = [...new Set(keys.get("compare")?.split(","))].filter(Boolean).slice(0, MOST_COMPARED);
  return { run: keys.get("run"), compared };
}

export const linkToRun = (id) => `#run=${encodeURIComponent(id)}`;

export const linkToComparison = (ids) => `#compare=${ids.map(encodeURIComponent).join(",")}`;
