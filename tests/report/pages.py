"""Reads a page as its own script does, with no browser."""

import html
import json
import re

import ddsq

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>"


class Page:
    def __init__(self, path):
        self.path, self.source = path, path.read_text()
        self.own = self.source.partition("</main>")[0]

    def words(self, section=None):
        part = self.own.partition("<body>")[2]
        if section:
            part = part.partition(f'<section id="{section}">')[2].partition("</section>")[0]
        part = re.sub(r"<script.*?</script>", "", part, flags=re.DOTALL)
        part = re.sub(r"<[^>]+>", "", re.sub(r"</(td|th|span)>", " ", part))
        return " ".join(html.unescape(part).split())

    @property
    def answer(self):
        return html.unescape(re.search(r'id="answer">(.*?)</p>', self.own)[1])

    def data(self, name):
        return json.loads(re.search(rf'id="{name}">(.*?)</script>', self.source)[1])

    def column(self, name):
        """Of the list of tests."""
        [column] = [each for each in self.data("columns") if each["name"] == name]
        return [column["texts"][code] if code >= 0 else "-" for code in column["codes"]]

    @property
    def traces(self):
        """Of every chart, with their labels spelt out."""
        figures, texts = re.findall(r'application/json">(.*?)</script>', self.own), self.data("texts")
        traces = [trace for figure in figures for trace in json.loads(figure)["data"]]
        for trace in traces:
            for key in {"customdata", "hovertext"} & trace.keys():
                trace[key] = [texts[number] for number in trace[key]]
        return traces


def report(folder, name="a", **options):
    return Page(ddsq.write_report(name, folder / f"{name}.html", **options))
