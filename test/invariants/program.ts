import { relative, resolve, sep } from "node:path";
import * as ast from "typescript/ast";
import { createFileSystemLayer } from "typescript/fs";
import { flattenDiagnosticMessage, SymbolFlags, TypeFlags } from "typescript/sync";

const PLANTED_PREFIX = "workers/api/planted";

const toRelativePath = (fileName) => relative(".", fileName).replaceAll(sep, "/");
export const getRelativePath = memoize((file) => toRelativePath(file.fileName));

/** Caches the results of a one-parameter function, by the identity of its argument. */
function memoize(compute) {
  const cache = new WeakMap();
  return (key) => cache.getOrInsertComputed(key, compute);
}

/**
 * Compiles everything that runs in a Worker, and each of `plantedTexts` as an in-memory file of the API.
 * `getCompileErrors` returns a planted file's diagnostics: a violation that the compiler rejects would prove nothing.
 */
export function compileWorkers(api, plantedTexts) {
  const plantedPaths = new Map(plantedTexts.map((text, index) => [text, resolve(`${PLANTED_PREFIX}-${index}.ts`)]));
  const configPath = resolve("workers/tsconfig.json");
  const fileSystem = createFileSystemLayer([...plantedPaths].map(([text, path]) => [path, text]));
  const snapshot = api.createSnapshot({ openProjects: [configPath], fileSystem });
  const { program, checker } = snapshot.getConfiguredProject(configPath);
  const projectFiles = program
    .getSourceFileNames()
    .filter((fileName) => !toRelativePath(fileName).includes("node_modules/"))
    .map((fileName) => program.getSourceFile(fileName));
  return {
    checker: createCachingChecker(api, checker, projectFiles),
    sources: projectFiles.filter((file) => !getRelativePath(file).startsWith(PLANTED_PREFIX)),
    getPlantedFile: (text) => program.getSourceFile(plantedPaths.get(text)),
    getCompileErrors: ({ fileName }) =>
      [...program.getSyntacticDiagnostics(fileName), ...program.getSemanticDiagnostics(fileName)].map((diagnostic) =>
        flattenDiagnosticMessage(diagnostic, " "),
      ),
  };
}

/** Whether `node` is an expression other than the name of a declaration or member. */
export const isValue = (node) => ast.isExpression(node) && node.parent.name !== node;
const isValueOrParameter = (node) => isValue(node) || ast.isParameterDeclaration(node) || ast.isBindingElement(node);

/** Each call to `checker` is a round trip to the compiler process, so frequent queries are cached or batched. */
function createCachingChecker(api, checker, projectFiles) {
  /** The first query in a project file also fetches, in one request, each node there that passes `shouldPrefetch`. */
  function batchByFile(shouldPrefetch, queryNodes) {
    const getFileCache = memoize((file) => {
      const nodes = projectPaths.has(file.path) ? listValueNodes(file).filter(shouldPrefetch) : [];
      return new Map(queryNodes(nodes).map((result, index) => [nodes[index], result]));
    });
    return (node) => getFileCache(node.getSourceFile()).getOrInsertComputed(node, () => queryNodes([node])[0]);
  }
  const batchQuery = (query) => (nodes) => api.batch(...nodes.map((node) => query.gen(node)));
  const projectPaths = new Set(projectFiles.map((file) => file.path));
  const getSymbolAtLocation = batchByFile(ast.isIdentifier, checker.getSymbolAtLocation);
  const getAliasedSymbol = memoize(checker.getAliasedSymbol);
  return {
    getTypeAtLocation: batchByFile(isValueOrParameter, checker.getTypeAtLocation),
    getContextualType: batchByFile(ast.isExpression, batchQuery(checker.getContextualType)),
    getResolvedSignature: batchByFile(ast.isCallOrNewExpression, batchQuery(checker.getResolvedSignature)),
    getAwaitedType: memoize(checker.getAwaitedType),
    getBaseConstraintOfType: (type) =>
      type.flags & (TypeFlags.Instantiable | TypeFlags.UnionOrIntersection)
        ? checker.getBaseConstraintOfType(type)
        : undefined,
    getTypesOfSymbols: (symbols) => (symbols.length > 0 ? checker.getTypeOfSymbol(symbols) : []),
    getDeclaredTypeOfSymbol: checker.getDeclaredTypeOfSymbol,
    getExport: (file, name) => checker.getMemberInModuleExports(getSymbolAtLocation(file), name),
    isProjectSymbol: (symbol) => symbol.declarations.some(({ path }) => projectPaths.has(path)),
    /** Returns the symbol that `node` refers to, through any imports and renames. */
    resolveSymbol(node) {
      const symbol = getSymbolAtLocation(node);
      return symbol?.flags & SymbolFlags.Alias ? getAliasedSymbol(symbol) : symbol;
    },
  };
}

/** Lists the nodes of `file` in source order, except type annotations and import and export declarations. */
const listValueNodes = memoize((file) => {
  const nodes = [];
  const visitNode = (node) => {
    if (ast.isTypeNode(node) || ast.isImportDeclaration(node) || ast.isExportDeclaration(node)) return;
    nodes.push(node);
    node.forEachChild(visitNode);
  };
  visitNode(file);
  return nodes;
});

/** Returns each node for which `checkNode` returns a message, with its location and its enclosing declarations. */
export const findSites = (files, checkNode) =>
  files.flatMap((file) =>
    listValueNodes(file).flatMap((node) => {
      const message = isAssignedMember(node) ? null : checkNode(node);
      if (!message) return [];
      const line = file.getLineAndCharacterOfPosition(node.getStart()).line + 1;
      return { file: getRelativePath(file), line, within: getEnclosingNames(node), message };
    }),
  );

/** Whether `node` is the left side of `object.member = …`, which neither calls nor reads the member. */
const isAssignedMember = (node) =>
  ast.isPropertyAccessExpression(node) &&
  ast.isBinaryExpression(node.parent) &&
  node.parent.left === node &&
  ast.isEqualsToken(node.parent.operatorToken);

function getEnclosingNames(node) {
  if (!node) return [];
  const isNamed = ast.isFunctionLike(node) || ast.isClassLikeDeclaration(node) || ast.isVariableDeclaration(node);
  return [...getEnclosingNames(node.parent), ...(isNamed && node.name ? [node.name.getText()] : [])];
}

/** Returns the sites that match no exception, and the exceptions that match no site. */
export function evaluateSites(sites, exceptions) {
  const matchesSite = ({ file, within }, site) => file === site.file && site.within.includes(within);
  return {
    violations: sites
      .filter((site) => !exceptions.some((exception) => matchesSite(exception, site)))
      .map(({ file, line, message }) => `${file}:${line} ${message}`),
    stale: exceptions.filter((exception) => !sites.some((site) => matchesSite(exception, site))),
  };
}

/** Flattens unions and intersections into their constituent types. */
export const getConstituentTypes = (type) =>
  type.isUnionType() || type.isIntersectionType() ? type.getTypes().flatMap(getConstituentTypes) : [type];
