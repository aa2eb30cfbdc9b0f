"""Laying settings over a vendor's XML. Names are matched in any letter case, as Cyclone DDS does."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ddsq.errors import InputError


def parse_profile(text: str) -> Element:
    """With no namespaces. Raises InputError."""
    if "<!DOCTYPE" in text:
        raise InputError("the base profile must not have a DOCTYPE")
    try:
        root = ElementTree.fromstring(text.lstrip("\ufeff").strip())
    except ElementTree.ParseError as error:
        raise InputError(f"the base profile is not XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name: value for name, value in element.attrib.items() if not name.startswith("{")}
    return root


def children(parent: Element, path: str) -> list[Element]:
    """All the elements at a path such as `General/Interfaces`."""
    found = [parent]
    for name in path.lower().split("/"):
        found = [child for each in found for child in each if child.tag.lower() == name]
    return found


def text_at(parent: Element, path: str) -> str:
    return next(((element.text or "").strip() for element in children(parent, path)), "")


def ensure(parent: Element, path: str) -> Element:
    """The element at `path`, which is made if it is missing."""
    if found := children(parent, path):
        return found[0]
    head, _, name = path.rpartition("/")
    return SubElement(ensure(parent, head) if head else parent, name)


def remove(parent: Element, *paths: str) -> None:
    for path in paths:
        head, _, name = path.rpartition("/")
        for holder in children(parent, head) if head else [parent]:
            for child in children(holder, name):
                holder.remove(child)


def put(parent: Element, path: str, text: object = None, **attributes: str) -> Element:
    """An element at `path`, in place of any that was there."""
    remove(parent, path)
    element = ensure(parent, path)
    element.text = None if text is None else str(text)
    element.attrib.update(attributes)
    return element


def set_attribute(element: Element, name: str, value: str | None) -> None:
    """None removes it."""
    element.attrib = {key: old for key, old in element.attrib.items() if key.lower() != name.lower()}
    if value is not None:
        element.set(name, value)


def refuse(element: str, reason: str) -> InputError:
    return InputError(f"the base profile cannot have <{element}>: {reason}; take it out")


def render(root: Element, namespace: str, comment: str) -> str:
    root.set("xmlns", namespace)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {comment} -->\n{body}\n'
