/** Returns target rows that compare the results for a log with those for one ten times its size. */
export function compareScaling(small, large) {
  const getMemoryMb = (result) => Math.round(result.cliMb ?? result.liveMb ?? 0);
  const jobNames = Object.keys(large).filter((work) => getMemoryMb(large[work]) > 0 || large[work].ms > 100);
  return jobNames.map((work) => {
    const [times, before, after] = [
      large[work].ms / small[work].ms,
      getMemoryMb(small[work]),
      getMemoryMb(large[work]),
    ];
    return [
      `Ten times the rows: ${work}`,
      "at most 12 times the time and 1.5 times the memory",
      `${times.toFixed(1)} times${after > 0 ? `; ${before} MB, then ${after} MB` : ""}`,
      times <= 12 && after <= 1.5 * before,
    ];
  });
}
