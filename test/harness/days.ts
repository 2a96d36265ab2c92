const TODAY_MS = Date.parse(new Date().toISOString().slice(0, 10));

/** Returns the UTC day `offset` days from today. The witness never seals ahead of the real clock, so tests use past days. */
export const getRelativeDay = (offset) => new Date(TODAY_MS + offset * 86_400_000).toISOString().slice(0, 10);

export const addDays = (date, count = 1) => new Date(Date.parse(date) + count * 86_400_000).toISOString().slice(0, 10);

/** A Node option that sets a command's clock ahead by `offsetMs`. */
export const formatClockOption = (offsetMs) =>
  `--import=data:text/javascript,((now)=>Date.now=()=>now()+${offsetMs})(Date.now)`;

/** With its clock at this time, the last day that a command finds due is the day before, at whatever hour it runs. */
export const NOON_YESTERDAY = `${getRelativeDay(-1)}T12:00Z`;
export const AT_NOON_YESTERDAY = formatClockOption(Date.parse(NOON_YESTERDAY) - Date.now());
