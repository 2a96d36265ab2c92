import * as ast from "typescript/ast";
import { TypeFlags } from "typescript/sync";
import { findSites, getConstituentTypes, getRelativePath } from "./program.ts";

// I7. SQL may name the log as a source of rows only together with `auditVisibleTo(scope)`, where `scope` is a
// required parameter. Every other read has to call such a function, and so needs a scope too.

const SCOPE_FILE = "workers/audit/read-scope.ts";
/** Files that may create a scope: sign-in, the witness, the lookup of a resent id, and the splitting of scan ranges. */
const SCOPE_CREATORS =
  /^workers\/(api\/auth\.ts|witness\/|audit\/(write\/commit-service|read-scope|query\/scan-ranges)\.ts)/;
/** Uses of the table name that return no rows. */
const NON_READING_SQL = /(?:INSERT INTO|DELETE FROM) audit_log(?![\s\S]*RETURNING)|= 'audit_log'/gi;
const UNKNOWN_TEXT = "\0";

export function findUnscopedReads(checker, files, sources) {
  const scopeFile = sources.find((file) => getRelativePath(file) === SCOPE_FILE);
  const [scopeAlias, visibleTo, ceilingForPerson] = ["ReadScope", "auditVisibleTo", "ceilingForPerson"].map((name) => {
    const symbol = checker.getExport(scopeFile, name);
    if (!symbol) throw new Error(`${SCOPE_FILE} does not export ${name}.`);
    return symbol;
  });
  const scopeTypes = getConstituentTypes(checker.getDeclaredTypeOfSymbol(scopeAlias));
  const refersTo = (node, symbol) => getDeclaration(checker, node) === symbol.valueDeclaration.resolve();
  const context = {
    checker,
    isScope: (type) => type && getConstituentTypes(type).some((constituent) => scopeTypes.includes(constituent)),
    isAuditVisibleTo: (node) => refersTo(node, visibleTo),
    isCeilingForPerson: (node) => refersTo(node, ceilingForPerson),
  };
  return findSites(
    files,
    (node) => checkUnscopedSql(context, node) ?? checkOptionalScope(context, node) ?? checkScopeCreation(context, node),
  );
}

const getDeclaration = (checker, node) => checker.resolveSymbol(node)?.valueDeclaration?.resolve();
const getInitializer = (checker, node) =>
  ast.isIdentifier(node) ? getDeclaration(checker, node)?.initializer : undefined;

function checkUnscopedSql(context, node) {
  const text = extractSql(context.checker, node);
  if (text === null) return null;
  if (/\b(FROM|JOIN)\s+\w*\0/i.test(text)) return "reads a table whose name is computed";
  if (!/\baudit_log\b/i.test(text.replace(NON_READING_SQL, ""))) return null;
  return appliesScope(context, node) ? null : "reads the log with no ReadScope";
}

/** Returns the SQL that `node` builds, with constants substituted, or null if it builds none. */
function extractSql(checker, node) {
  if (ast.isTaggedTemplateExpression(node))
    return evaluateText(checker, node.template, (expression) => extractSqlFragment(checker, expression));
  if (!ast.isCallOrNewExpression(node)) return null;
  const handle = checker.getResolvedSignature(node).declaration;
  if (!/sql-template-tag|workers-types/.test(handle?.path ?? "")) return null;
  const declaration = handle.resolve();
  const takesSqlText = /^(raw|prepare|exec|Sql)$/.test((declaration.name ?? declaration.parent.name)?.text);
  return takesSqlText && node.arguments?.[0] ? evaluateText(checker, node.arguments[0]) : null;
}

const extractSqlFragment = (checker, node) => extractSql(checker, getInitializer(checker, node) ?? node) ?? "?";

function evaluateText(checker, node, evaluateSpan = (expression) => evaluateText(checker, expression)) {
  if (ast.isStringLiteralLikeNode(node)) return node.text;
  if (ast.isTemplateExpression(node))
    return (
      node.head.text + node.templateSpans.map((span) => evaluateSpan(span.expression) + span.literal.text).join("")
    );
  if (ast.isBinaryExpression(node)) return evaluateText(checker, node.left) + evaluateText(checker, node.right);
  if (ast.isArrayLiteralExpression(node))
    return node.elements.map((element) => evaluateText(checker, element)).join("");
  const initializer = getInitializer(checker, node);
  return initializer ? evaluateText(checker, initializer) : UNKNOWN_TEXT;
}

function appliesScope(context, node) {
  if (ast.isCallExpression(node) && context.isAuditVisibleTo(node.expression)) {
    const declaration = getDeclaration(context.checker, node.arguments[0]);
    return Boolean(declaration) && ast.isParameterDeclaration(declaration);
  }
  const initializer = getInitializer(context.checker, node);
  if (initializer && !ast.isFunctionLike(initializer) && appliesScope(context, initializer)) return true;
  return node.forEachChild((child) => appliesScope(context, child));
}

function checkOptionalScope({ checker, isScope }, node) {
  if (!ast.isParameterDeclaration(node) && !ast.isBindingElement(node)) return null;
  const type = checker.getTypeAtLocation(node);
  if (!isScope(type)) return null;
  const isOptional = node.questionToken || node.initializer || type !== type.getNonNullableType();
  return isOptional ? "makes its ReadScope optional" : null;
}

function checkScopeCreation({ checker, isScope, isCeilingForPerson }, node) {
  if (!ast.isExpression(node) || SCOPE_CREATORS.test(getRelativePath(node.getSourceFile()))) return null;
  const createsScope =
    (ast.isIdentifier(node) && isCeilingForPerson(node)) ||
    (ast.isAssertionExpression(node) && isScope(checker.getTypeAtLocation(node))) ||
    (!ast.isConditionalExpression(node) &&
      isScope(checker.getContextualType(node)) &&
      isStructuralScope(checker, isScope, node));
  return createsScope ? "creates a ReadScope of its own instead of using the caller's" : null;
}

/** Whether `node` is not declared as a ReadScope, but is `any` or has the `ceiling` property of one. */
function isStructuralScope(checker, isScope, node) {
  const type = checker.getAwaitedType(checker.getTypeAtLocation(node));
  return !isScope(type) && Boolean(type.flags & TypeFlags.Any || type.getProperty("ceiling"));
}
