"""What a column's name suggests. Names are asked only where the cells cannot tell."""

import re

_ONWARD = r"t|rounds?|dates?|years?|datetime|timestamp"
_RECURRING = (
    r"((time)?step|period|trial|episode|epoch|iter(ation)?|time|minute|hour|day|week|month"
    r"|quarter)s?"
)
TIME = re.compile(rf"(?i)((?P<onward>{_ONWARD})|{_RECURRING})( ?\(\w+\))?")
"""A time, perhaps with its unit. Hours and steps may start again, but rounds and dates do not."""

SAVED_INDEX = re.compile(r"(?i)(unnamed|level)[\W_]*0(\.\d)?")
"""What pandas calls an index that had no name, once it was saved."""

LABEL = re.compile(
    rf"{TIME.pattern}[\W_]*(id|no|nr|num|number|index|idx|t)?\W*|(row|label|name|question)s?"
    r"|([^\W_]+[ _])?(ids?|idx|index)|(unnamed|level)[\W_]*0(\.\d)?|#"
)
"""Anything that labels the rounds of a table of arms."""

ID = re.compile(r"(.*[\W_])?(?i:id|uuid|uid|guid|identifier)|.*[a-z]I[dD]|(?i:id[\W_].*)")
"""An identifier, even if its values come again: ``id``, ``user_id``, ``PassengerId``."""

SERIAL = re.compile(
    r"(?i)(.*[\W_])?(no|nr|num|number|code|key|idx|index|rownames?)\.?|\w*[^aeioubcp]id|#"
    r"|row|case|record|instance|sample|subject|patient|obs(ervation)?"
)
"""An identifier if its values differ, and otherwise perhaps a count or a measure."""

TARGET = re.compile(r"(?i)(binary)?(class|label|target|outcome|y)")
"""The one column of labels."""

REMARK = re.compile(r"(?i)notes?|remarks?|comments?|unnamed: \d+")

WEEKDAY = re.compile(r"(?i)week_?day|day[ _]?(of[ _]?week|name)|dow|wochentag|jour|d[ií]a|giorno")
CALENDAR = re.compile(
    r"(?i)(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|(jan|febr?)(uary)?|mar(ch)?"
    r"|apr(il)?|may|june?|july?|aug(ust)?|(sept?|oct|nov|dec)(ember|ober)?|q[1-4]"
)
"""A cell that names a day of the week, a month or a quarter."""

ARM = re.compile(
    r"(?i)(\w+[ _])?(arm|action|choice|chosen|item|variant|ticker|symbol|asset|model|expert"
    r"|method|algorithm|classifier|solver|policy|agent|strategy|treatment)"
    r"([ _]?(id|idx|index|name|chosen|played|pulled))?"
)
"""Which arm a row of a long table or of a log is about."""

OUTCOME = re.compile(r"(?i)(\w+[ _])?(reward|loss|gain|cost|payoff|click|conver|outcome)\w{0,4}")

BAR = re.compile(r"(?i)(?:.*[ ._<])?(open|high|low|close|volume)(?:[ ._/>].*)?")
"""One field of a day's trading."""

SETTING = re.compile(r"(?i)(\w+[ _])?seed|run|fold|horizon")

TOTAL = re.compile(
    r"(?i)\W*((grand )?totals?|sums?|summe|gesamt|overall|mean|average|avg|mittelwert|moyenne"
    r"|median|std|stdev|min|max)( [a-z]+)?\W*"
)
"""A row or a column that sums up the others."""
