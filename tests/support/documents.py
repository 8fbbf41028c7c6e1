"""Builders of small docx and PDF files."""

import io

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, FloatObject, NameObject

FULL_PAGE_IMAGE = "q 595 0 0 842 0 0 cm /Image Do Q"


def build_docx(body, styles=""):
    """Return a docx file with the WordprocessingML `body`, and the additional `styles`."""
    document = docx.Document()
    namespaces = nsdecls("w", "a", "wp", "pic") + (
        ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    )
    for parent, markup in (document.element.body, body), (document.styles.element, styles):
        parent.extend(parse_xml(f"<root {namespaces}>{markup}</root>"))
    output = io.BytesIO()
    document.save(output)
    return output.getvalue()


def show_text(text, state="", size=12, y=700):
    """Return the PDF instructions that show `text` after the instructions `state`."""
    return f"q {state} BT /Font {size} Tf 50 {y} Td ({text}) Tj ET Q"


def build_pdf(*page_contents, form_content=""):
    """Return a PDF with a page for each of `page_contents`.

    They can use the resources /Font, /Image, /Transparent and /Form, which draws `form_content`.
    """

    def build_dictionary(**entries):
        return DictionaryObject(
            {
                NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
                for key, value in entries.items()
            }
        )

    def add_stream(content, **entries):
        stream = DecodedStreamObject()
        stream.set_data(content.encode())
        stream.update(build_dictionary(**entries))
        return writer._add_object(stream)

    writer = PdfWriter()
    fonts = build_dictionary(
        Font=build_dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    )
    resources = build_dictionary(
        Font=fonts,
        ExtGState=build_dictionary(Transparent=build_dictionary(ca=FloatObject(0))),
        XObject=build_dictionary(
            Image=add_stream("\0", Subtype="/Image"),
            Form=add_stream(form_content, Subtype="/Form", Resources=build_dictionary(Font=fonts)),
        ),
    )
    for content in page_contents:
        page = writer.add_blank_page(595, 842)
        page.update(build_dictionary(Resources=resources, Contents=add_stream(content)))
    output = io.BytesIO()
    writer.write(output)
    return output.getvalue()
