// Each target is a ratio of two jobs, timed alternately on the same rows. A row is [work, goal, measured, isMet].

const formatMs = (result) => `${Math.round(result.ms)} ms`;

export function compareSpeedup(work, goal, product, baseline, name) {
  const ratio = baseline.ms / product.ms;
  return [
    work,
    `${goal}x ${name}`,
    `${ratio.toFixed(2)}x: ${formatMs(product)} against ${formatMs(baseline)}`,
    ratio >= goal,
  ];
}

export function compareTimeRatio(work, goal, product, baseline, name) {
  const ratio = product.ms / baseline.ms;
  return [
    work,
    `at most ${goal} of ${name}`,
    `${ratio.toFixed(2)}: ${formatMs(product)} against ${formatMs(baseline)}`,
    ratio <= goal,
  ];
}
