// Colours for quantities. The ramp runs from teal through blue and violet to amber, and avoids the red of corruption.

const STOPS = [
  [32, 201, 151],
  [34, 160, 220],
  [92, 110, 245],
  [174, 92, 220],
  [250, 176, 5],
];
const SHADES = 64;

const RAMP = Array.from({ length: SHADES + 1 }, (_, shade) => {
  const along = (shade / SHADES) * (STOPS.length - 1);
  const stop = Math.min(Math.floor(along), STOPS.length - 2);
  const mixed = STOPS[stop].map((from, part) => Math.round(from + (along - stop) * (STOPS[stop + 1][part] - from)));
  return `rgb(${mixed})`;
});

export const RAMP_GRADIENT = `linear-gradient(to right, ${STOPS.map((stop) => `rgb(${stop})`)})`;

/** `share` runs from 0 to 1. */
export const agentColour = (share) => RAMP[Math.round(SHADES * Math.min(Math.max(share, 0), 1))];
