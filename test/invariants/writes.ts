import * as ast from "typescript/ast";
import { TypeFlags } from "typescript/sync";
import { findSites, getConstituentTypes, isValue } from "./program.ts";

// I1. The check uses types, not names: a binding may be used only through members that cannot write,
// and may never be converted to another type, through which a write would not be detected.

/** A D1 statement's `first`, `all` and `raw` run any SQL, so they count as writes. */
const READ_ONLY_MEMBERS = {
  D1Database: ["prepare"],
  D1DatabaseSession: ["prepare"],
  D1PreparedStatement: ["bind"],
  R2Bucket: ["get", "head", "list"],
  R2MultipartUpload: [],
};
const BINDING_NAMES = ["DB", "SINK", "COPIES"];
const OPAQUE_FLAGS = TypeFlags.Any | TypeFlags.Unknown | TypeFlags.NonPrimitive | TypeFlags.TypeParameter;

export const findWrites = (checker, files) =>
  findSites(files, (node) => checkWrite(checker, node) ?? (isValue(node) ? checkConversion(checker, node) : null));

/** Caches `query(checker, type)` by `type`, which belongs to exactly one checker. */
function memoizeByType(query) {
  const cache = new WeakMap();
  return (checker, type) => cache.getOrInsertComputed(type, () => query(checker, type));
}

const getBindingTypeName = memoizeByType((checker, type) =>
  getConstituentTypes(checker.getBaseConstraintOfType(type) ?? type)
    .map((constituent) => constituent.getSymbol()?.name)
    .find((name) => Object.hasOwn(READ_ONLY_MEMBERS, name)),
);

/** Returns the object and the member names that `node` accesses. A name with no literal type is undefined. */
function getMemberAccess(checker, node) {
  const getKeyNames = (key) => getConstituentTypes(checker.getTypeAtLocation(key)).map((type) => type.value);
  if (ast.isPropertyAccessExpression(node)) return [node.expression, [node.name.text]];
  if (ast.isElementAccessExpression(node)) return [node.expression, getKeyNames(node.argumentExpression)];
  if (ast.isSpreadAssignment(node)) return [node.expression, [undefined]];
  if (!ast.isBindingElement(node) || !ast.isObjectBindingPattern(node.parent)) return null;
  const key = node.propertyName ?? node.name;
  if (node.dotDotDotToken) return [node.parent, [undefined]];
  return [node.parent, ast.isComputedPropertyName(key) ? getKeyNames(key.expression) : [key.text]];
}

function checkWrite(checker, node) {
  const isCall = ast.isCallExpression(node) && !ast.isImportExpression(node.expression);
  if (isCall && checker.getTypeAtLocation(node.expression).flags & TypeFlags.Any)
    return "calls a value of no known type";
  const [object, names] = getMemberAccess(checker, node) ?? [];
  if (!object) return null;
  const binding = getBindingTypeName(checker, checker.getTypeAtLocation(object));
  const writeNames = binding ? names.filter((name) => !READ_ONLY_MEMBERS[binding].includes(name)) : [];
  if (writeNames.length > 0) return `writes through ${binding}.${writeNames[0] ?? "[computed]"}`;
  const isMistyped =
    names.some((name) => BINDING_NAMES.includes(name)) && !getBindingTypeName(checker, checker.getTypeAtLocation(node));
  return isMistyped ? `accesses ${names[0]} as another type` : null;
}

function checkConversion(checker, node) {
  if (ast.isVariableDeclaration(node.parent) && !node.parent.type) return null;
  const source = checker.getTypeAtLocation(node);
  const target = getGenericParameterType(checker, node) ?? checker.getContextualType(node);
  // These comparisons use prefetched types, whereas inspecting `source` takes a round trip per nested type.
  if (!target || target === source || source.flags & TypeFlags.Primitive) return null;
  if (!ast.isFunctionLike(node) && source.getCallSignatures().length === 0 && !containsBinding(checker, source))
    return null;
  return erasesBindingType(checker, source, target) ? "uses a binding as another type" : null;
}

/** Inside a generic function, an argument has only its parameter's declared type. */
function getGenericParameterType(checker, node) {
  const index = ast.isCallExpression(node.parent) ? node.parent.arguments.indexOf(node) : -1;
  const declaration = index < 0 ? null : checker.getResolvedSignature(node.parent).declaration?.resolve();
  const parameter = declaration?.typeParameters && declaration.parameters[index];
  const type = parameter && checker.getTypeAtLocation(parameter);
  return type?.isTypeParameter() ? (checker.getBaseConstraintOfType(type) ?? type) : null;
}

/** Maps a key to each type nested in `type`: a project type's properties and return type, elements, an awaited type. */
const getNestedTypes = memoizeByType((checker, type) => {
  const symbol = type.getSymbol();
  const isProjectType = symbol && checker.isProjectSymbol(symbol);
  const properties = isProjectType ? type.getProperties().filter((property) => !isPrivateMember(property)) : [];
  const nestedTypes = new Map(
    checker.getTypesOfSymbols(properties).map((propertyType, index) => [properties[index].name, propertyType]),
  );
  const elementType = type.isObjectType() && (type.getNumberIndexType() ?? type.getStringIndexType());
  if (elementType) nestedTypes.set("[]", elementType);
  if (symbol?.name === "Promise") nestedTypes.set("await", checker.getAwaitedType(type));
  const [signature] = isProjectType ? type.getCallSignatures() : [];
  if (signature) nestedTypes.set("()", signature.getReturnType());
  return nestedTypes;
});

function isPrivateMember(property) {
  const name = property.valueDeclaration?.resolve().name;
  return name && ast.isPrivateIdentifier(name);
}

const getParameterTypes = memoizeByType((checker, type) =>
  checker.getTypesOfSymbols(type.getCallSignatures()[0]?.getParameters() ?? []),
);

function containsBinding(checker, type, depth = 3) {
  if (getBindingTypeName(checker, type)) return true;
  if (depth === 0) return false;
  return getConstituentTypes(type).some((constituent) =>
    getNestedTypes(checker, constituent)
      .values()
      .some((nestedType) => containsBinding(checker, nestedType, depth - 1)),
  );
}

/** Whether assigning `source` to `target` leaves a binding, up to `depth` levels deep, with a non-binding type. */
function erasesBindingType(checker, source, target, depth = 3) {
  if (getBindingTypeName(checker, source)) return !getBindingTypeName(checker, target);
  if (source === target || depth === 0) return false;
  if (target.flags & OPAQUE_FLAGS) return containsBinding(checker, source);
  return getConstituentTypes(source).some((from) =>
    getConstituentTypes(target).some((to) =>
      getAssignedTypePairs(checker, from, to).some((pair) => erasesBindingType(checker, ...pair, depth - 1)),
    ),
  );
}

/** Returns the nested `[from, to]` assignments between `source` and `target`. Parameters are contravariant. */
function getAssignedTypePairs(checker, source, target) {
  const nestedTargets = getNestedTypes(checker, target);
  const sourceParameters = getParameterTypes(checker, source);
  return [
    ...[...getNestedTypes(checker, source)].map(([key, type]) => [
      type,
      nestedTargets.get(key) ?? nestedTargets.get("[]"),
    ]),
    ...getParameterTypes(checker, target).map((type, index) => [type, sourceParameters[index]]),
  ].filter(([from, to]) => from && to);
}
