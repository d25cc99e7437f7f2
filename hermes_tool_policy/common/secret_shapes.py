"""The table of the forms in which a secret appears in text. `masking.py` applies it.

To add a form, add a row to `SHAPES`. A test masks each row's sample with that row alone.
Bound every repeat that can fail, so that time stays linear in the length of the text.
"""

MASK = "<secret>"


class Shape:
    """One form of secret.

    `hints` are lower-case texts, separated by `|`. The pattern is compiled and tried only on a text that has one of
    them, and one of those after a `&` too. That keeps hooks quick.

    `pattern` is verbose and ignores case, and the last group that it matches is the secret. `sample` is a text of
    this form, with the secret between « and ».
    """

    def __init__(self, name: str, hints: str, pattern: str, sample: str) -> None:
        self.name = name
        first_hints, _, second_hints = hints.partition("&")
        self.hints = first_hints.split("|")
        self.second_hints = second_hints.split("|")
        self.pattern = "(?ix)" + pattern
        self.sample = sample


# A name that announces a secret: MYSQL_PWD, client_secret or X-Api-Key, but not max_tokens or PASSWORD_FILE.
SECRET_NAME = r"""
    (?=[acelkmpst_.п密パ-])  # the first letters of what follows, which halves the time of a search
    (?: (?: pass(?:word|wd|phrase|code|wort) | secret(?!ar) | credential | token(?!s\b|s_|iz) | authorization
          | (?:api|access|private|account|auth|app|license|master|signing|encryption|session|client)[_\ -]?key
        ) [\w-]{0,40}+
        (?<!error) (?<!exception) (?<!file) (?<!path) (?<!_dir) (?<!_env) (?<!_url) (?<!type) (?<!name) (?<!count)
        (?<!limit) (?<!usage) (?<!budget) (?<!keyref) (?<!stdin)
      | (?! (?-i: (?:(?<![\w;])|(?<=OLD)) PWD=/ ) ) pwd  # but not the shell's working directory
      | cookie | contraseña | mot\ de\ passe | пароль | 密码 | パスワード
      | [_.-] (?<!primary_) (?<!foreign_) (?<!sort_) (?<!public_) (?:key|pass|pw|pat|pin|psk|auth|dsn) \d?
      | \b (?:key|pass|pw|psk|auth|sig|signature) (?==) (?! (?<=pass) =\d{1,3} (?![^\s,;]) )
    )"""
NAME_HINTS = "pass|secret|credential|token|auth|key|pw|cookie|_pat|-pat|.pat|pin|psk|dsn|sig|contrase|пароль|密码|パス"

# Words that follow "password:" or "the token is" in ordinary sentences. After a space, they are no secret.
_ORDINARY_WORDS = """
    a about above absent access active all already also always an and are as at bad bearer being below blank broken by
    cannot case-sensitive correct denied did different do does due either empty error expired failed false fine for
    found from given gone good has have here hidden i if in inactive incorrect insecure inside into invalid is it its
    just kept known less long lost made mandatory missing more must my necessary neither never new no none not now
    null of ok old on one only optional or our out over part please permission present public read ready required
    right safe same secure sent set short should shown stale still stolen str string strong taken that the their there
    this to too true unable under unknown unset up valid very via was we weak were what when which with written wrong
    yes you your
"""
ORDINARY_WORDS = frozenset(_ORDINARY_WORDS.split())

# What stands where a secret could, and is none: a mask, a variable or a constant.
_STAND_IN = r"""<secret> | \[redacted\] | \$\{[\w:]{1,80}\} | \{\{
    | (?-i: \$[A-Z_]{2,80} | [Tt]rue | [Ff]alse | null | None | \*{3,20} ) (?! [^\s,;)}\]"'`\\] )"""
# Text in quotes, whose end may be cut off. Inside JSON, the quotes have backslashes before them.
_QUOTED = rf"""
    (?! \\{{0,7}}["'`] (?: {_STAND_IN} | [,)]\s | [)}}\]]{{0,3}}$ ) )
    (?: (?: \\{{0,7}}["'] ){{3}} (?![,}}\]]) ( [^"'\\]++ (?: (?! (?:\\{{0,7}}["']){{3}} ) [\s\S] )*+ )
      | "        ( (?: \\. | \r\n | [^"\\\n] )*+ )
      | \\"      ( (?: \\\\\\?. | \\[^"] | \r\n | [^"\\\n] )*+ )
      | \\{{3,7}}" ( (?: (?<!\\) \\{{7}}" (?![,}}]) | (?!\\{{3,7}}") [^"\n] )*+ )
      | \\?'     ( (?: '\\'' | '' | \\. | [^'\n] )*+ )
      | `        ( [^`\n]*+ )
    )"""
# The place where a text was cut short, as Hermes cuts a prompt to name a job.
_CUT = r"""(?= \)?$ | [\r\n] | \\{0,7}["'] | \.\.\. | … )"""
# A word without quotes. It ends before the next parameter, and before punctuation that closes the text around it.
_WORD_END = r"""(?: \\{0,7}["'`] (?:[,;:.)}\]\s]|$) | [&;][a-z_\ ]{2,20}= | [,;)](?:\s|$) )"""
_WORD = rf"""(?! \(? \\{{0,7}}["'`] | {_STAND_IN} ) ( (?: (?!{_WORD_END}) \S )++ )"""
# A word in which a letter meets a digit. That tells a password from the next word of a sentence.
_MIXED_WORD = rf"(?= [^\s/(]{{0,40}}? (?: [a-z][_-]?\d | \d[a-z] ) ) (?=\S{{6}}) {_WORD}"
_VALUE = rf"(?: {_QUOTED} | ( \$\( [^)\n]*+ \)? ) | {_WORD} )"

_QUOTE = r"""(?: \\{0,7}["'] )?"""
# What separates two words of a command: spaces in a shell, or the comma in a list of arguments.
_NEXT = r"""(?: \\{0,7}["'],\s{0,40}+ | (?: [ \t] | \\{1,2}\r?\n ){1,40}+ )"""
# The words of the same command, up to the start of an option.
_UP_TO_OPTION = r"""(?: [^\n|;&] | (?<=[,\\\r])\n ){0,300}? (?<=[\s"'])"""
_OPTION_VALUE = rf"(?: {_NEXT} | = )?+ (?!-) {_VALUE}"
_SCHEME = r"(?: (?:bearer|basic|digest|token|bot|apikey|negotiate|ntlm) [ ]{1,9} )?+"
_PAIR_NAME = rf"(?:name|key) {_QUOTE} [ ]{{0,9}} [:=\ ] [ ]{{0,9}} {_QUOTE} [\w./-]{{0,60}}? {SECRET_NAME}"
_PAIR_VALUE = rf"value {_QUOTE} [ ]{{0,9}} [:=\ ] [ ]{{0,9}}"
_PAIR_GAP = r"""[\s,"'\\-]{1,80}+ (?:parameter)?"""

# How the keys of well-known issuers start, by the characters that may follow.
_DASHED_KEYS = """sk- | [sr]k_ | gsk_ | gh[pousr]_ | github_pat_ | glpat- | glrt- | xox[a-z]- | xai- | xapp- | tvly-
    | pplx- | GOCSPX- | pypi-Ag | dckr_pat_ | nvapi-"""
_PLAIN_KEYS = "hf_ | npm_ | whsec_ | AKIA | ASIA | do[por]_v1_ | shpat_ | lin_api_ | ntn_ | r8_ | glsa_"
_DOTTED_KEYS = r"AIza | eyJ | ya29\. | SG\. | hvs\. | dp\.st\."
KEY_PREFIX = f"(?x) {_DASHED_KEYS} | {_PLAIN_KEYS} | {_DOTTED_KEYS}"


def _option(programs: str, option: str) -> str:
    """Build the pattern for the value of an option that is a secret only for these programs."""
    return rf"\b (?:{programs}) (?![a-z]) {_UP_TO_OPTION} (?-i:{option}) {_OPTION_VALUE}"


def _token(prefixes: str, rest: str) -> str:
    """Build the pattern for a key that starts with its issuer's prefix. The end of the text may have cut it short."""
    cut_short = rf"(?-i: (?=[a-z_-]{{0,15}}[A-Z\d]) ) {rest}{{6,15}}+ {_CUT}"
    return rf"(?<![a-z\d]) ( (?-i:{prefixes}) (?: {rest}{{16,}}+ | {cut_short} ) )"


# These go by how random a word looks. Hashes, ids and paths can look so too, and `keep_ids` leaves these rows out.
RANDOM_SHAPES = (
    Shape(
        "Discord bot's token",
        ".",
        r"(?<![\w-]) ( (?-i:[MNO]) [\w-]{23,27} \. [\w-]{6} \. [\w-]{27,}+ )",
        f"use «M{'plum' * 6}.Gplums.{'plum' * 7}» here",
    ),
    Shape(
        "AWS secret key",
        "/|+",
        r"""(?<![\w/+.-]) (?=[a-z\d/+]{40}(?![\w/+.-])) (?!/)
            (?-i: (?=\D{0,39}\d) (?=(?:[^A-Z]{0,12}[A-Z]){10}) ) ( [a-z\d/+]{40} )""",
        "use «pLUMtREE/K7PLUMTR/pLumTreePLUMTREEplumtr» here",
    ),
    Shape(
        "long mix of letters and digits",
        "0|1|2|3|4|5|6|7|8|9",
        r"(?<![a-z\d]) (?=[a-z\d]{24}) (?=[a-z]*+\d) (?=\d*+[a-z]) ( [a-z\d]++ )",
        "refused «plumtree7plumtree4plumtree» twice",
    ),
)

SHAPES = (
    # A name or a sentence gives the secret away.
    Shape(
        "name and value, as in a variable, header, query, JSON, YAML, TOML or code",
        f"{NAME_HINTS}&=|:|：",
        rf"""{SECRET_NAME} {_QUOTE} \]? \*{{0,2}} [ \t]{{0,24}}+ (?: => | := | [=:：] (?![=:]) ) (?:\*\*(?=[ ]))?+
            (?: \s{{0,80}}+ (?! [\w-]{{1,40}}: \s | -[ ] | \w{{1,40}}= ) | (?=\S) )
            (?! [|>][+\d-]{{0,2}} \s | [{{\[] [\s"'\\\]}}] ) (?:[bfru](?=["']))?+ {_SCHEME} {_VALUE}""",
        "MYSQL_PWD=«plumtree» mysql shop",
    ),
    Shape(
        "name with a type and a value, in code. Hermes takes the type for the secret, and masks that",
        f"{NAME_HINTS}&=",
        rf"""{SECRET_NAME} (?: :[ ]? &? | [ ] ) (?: (?:optional\[)? (?:secret)? str(?:ing)? | \*{{3}} )
            (?: \] | [ ]\|[ ]\w{{1,9}} )? [ ]?=[ ]? (?:\w{{1,20}}\()? {_QUOTED}""",
        'db_password: str = "«plumtree»"',
    ),
    Shape(
        "short name for a password, if the value is in quotes or has a digit",
        "pass:|pw:|psk:",
        rf"\b (?:pass|pw|psk) : [ ]{{0,9}} (?: {_QUOTED} | {_MIXED_WORD} )",
        "user: sam, pass: «plumtree7»",
    ),
    Shape(
        "row of a table, if the value has a digit",
        f"{NAME_HINTS}& |",
        rf"""\| [\w\ *`]{{0,40}}? {SECRET_NAME} [*`]{{0,2}} [ ]{{1,40}} \| [ ]{{1,40}} `?+
            (?= \S{{1,200}} [ ]{{1,40}} \| ) {_MIXED_WORD}""",
        "| Password | «plumtree7» |",
    ),
    Shape(
        "YAML block or list under a name",
        f"{NAME_HINTS}&\n",
        rf"""{SECRET_NAME} {_QUOTE} : [ ]{{0,9}}
            (?: [|>][+\d-]{{0,2}} [ \r]{{0,9}} \n | \r{{0,2}}\n (?=\r{{0,20}}[ ]{{1,80}}-[ ]) )
            \r{{0,20}} ([ \t]++) ( [^\r\n]++ (?: [\r\n]{{1,40}} \1 [^\r\n]*+ )*+ )""",
        "password: |\n  «plumtree\n  peartree»\nuser: sam",
    ),
    Shape(
        "list under a name",
        f"{NAME_HINTS}&[",
        rf"""{SECRET_NAME} {_QUOTE} [ ]{{0,9}} [:=] [ ]{{0,9}} \[ (?= \s{{0,40}} \\{{0,7}}["'] ) ( [^\]]++ )""",
        'api_keys = [«"plumtree", "peartree"»]',
    ),
    Shape(
        "pair of a name and a value",
        f"value&{NAME_HINTS}",
        rf"{_PAIR_NAME} {_PAIR_GAP} {_PAIR_VALUE} {_VALUE}",
        "- name: DB_PASSWORD\n  value: «plumtree»",
    ),
    Shape(
        "pair of a value and a name",
        f"value&{NAME_HINTS}",
        rf"""{_PAIR_VALUE} (?= \S{{1,200}}? (?: ,[ ]? | [ \r\n]{{1,80}} ) {_QUOTE} {_PAIR_NAME} ) {_VALUE}""",
        '{"value": "«plumtree»", "name": "DB_PASSWORD"}',
    ),
    Shape(
        "XML element",
        f"</&{NAME_HINTS}",
        rf"< (?!secret>) [\w:-]{{0,40}}? {SECRET_NAME} (?:[ ][^<>]{{0,80}})? > (?:<!\[CDATA\[)? ( [^<]++ ) (?=</)",
        "<db><apiKey>«plumtree»</apiKey></db>",
    ),
    Shape("cookies", "cookie:", r"""\b cookie: [ ]{0,9} ( [^\s=]{1,100} = [^\r\n'"]*+ )""", "Cookie: «a=b; sid=plum»"),
    Shape("bearer token", "bearer", rf"\b bearer [ ]{{1,9}} (?!tokens?\b|auth) {_VALUE}", "sent Bearer «plumtree»"),
    Shape(
        "basic authentication",
        "basic ",
        r"\b basic [ ]{1,9} (?-i: (?=[A-Za-z][a-z]{0,40}[A-Z\d]) ) ( [a-z\d+/]{8,}+ =* )",
        "sent Basic «c2FtOnBsdW0=»",
    ),
    Shape(
        "sentence that says what the secret is",
        "pass|secret|token|key|pin|pw& is| was| be | to |: |'s |’s ",
        rf"""(?<![a-z\d])
            (?: pass(?:word|wd|phrase|code) | pwd? | secret | token | pin | (?:api|access|secret|license)[ _]?key )
            (?: [ ] (?:for|of|to|on) (?:[ ][^\s,;]{{1,40}}){{1,3}}? )?
            (?: (?: [ ] (?:is|was|has|has[ ]been|will[ ]be) )? [ ] (?:set|changed|reset|updated|rotated) [ ]to :?
              | [ ] (?: is (?:[ ](?:now|still|currently))?+ | was | will[ ]be ) :?
              | ['’]s (?= [ ] \S{{0,40}}? \d )
              | [ ] (?:provided|given|used) : ) [ ]{{1,9}}
            (?! (?-i:[a-z]{{2,20}}(?:ed|ing|ly|[ai]ble)) \b (?![^\s.,;:!?)"']) )
            {_VALUE}""",
        "the password for the shop is «plumtree»",
    ),
    Shape(
        "password after the word, if it is in quotes or has a digit",
        "passw|passphrase|passcode|token |key |secret ",
        rf"""(?<![a-z\d]) (?: pass(?:word|wd|phrase|code|wort) | token | secret | (?:api|access|secret)[ _]?key )
            (?<!unexpected[ ]token) (?: [ ] (?:to|ist|lautet) )? [ ]{{1,9}}
            (?: [en]?+ {_QUOTED} | {_MIXED_WORD} )""",
        "ALTER USER sam WITH PASSWORD '«plum tree»';",
    ),
    Shape(
        "password that a sentence says to use",
        "password|passphrase",
        rf"""\b (?: with | using | use | and | (?:login|user|username)[ ]\S{{1,80}} ) \s{{1,20}}
            (?:the[ ])? pass(?:word|phrase) \s{{1,9}}
            (?! auth | (?:reset|manager|login|file|hash|polic|prompt|field|protect|chang|rotat|stor|expir)[a-z]{{0,6}}\b
              | [a-z]{{2,20}}ed\b )
            {_VALUE}""",
        "machine example.test login sam password «plumtree»",
    ),
    Shape(
        "password that a sentence names first",
        "password|passphrase& as ",
        rf"""\b (?:use|using|with|enter|type) [ ]
            (?= \S{{1,200}} [ ]as[ ] (?:(?:the|your|my|its)[ ])? (?:\w{{1,20}}[ ])? pass(?:word|phrase)
                (?![ ]manager) \b ) {_VALUE}""",
        "use «plumtree» as the password",
    ),
    Shape(
        "SQL login",
        "identified|password(|password for",
        rf"""\b (?: identified [ ] (?:with[ ]\w{{1,40}}[ ])? (?:by|as) [ ]{{1,9}} | password\(
                 | password[ ]for[ ] [^\s=]{{1,100}}+ [ ]?=[ ]? ) {_QUOTED}""",
        "CREATE USER sam IDENTIFIED BY '«plumtree»'",
    ),
    Shape(
        "name and value as two arguments of a function",
        f"define(|set|env(|environ.get(|header(&{NAME_HINTS}",
        rf"""(?: define | set\w{{0,12}} | putenv | getenv | environ\.get | add_?header ) \( {_QUOTE} [\w.-]{{0,60}}?
            {SECRET_NAME} {_NEXT} {_QUOTED}""",
        "define('DB_PASSWORD', '«plumtree»');",
    ),
    Shape(
        "user and password as two arguments of a function",
        "auth|login(",
        rf"(?: auth[ ]?=[ ]? | basicauth | \.login ) \( [^,()\n]{{1,100}} , [ ]? {_QUOTED}",
        "requests.get(url, auth=('sam', '«plumtree»'))",
    ),
    # A command line gives the secret away. Each pattern also fits the command as a list of arguments.
    Shape(
        "option that is named like a secret",
        "pass|secret|token|key|pw|-auth|credential&-",
        rf"""(?<![\w-]) (?=-) (?! --(?:no|ask|with|show|prompt|use|sort|public)- )
            (?: --? (?:[\w-]{{0,40}}?) (?: pass(?:word|wd|phrase)? | pwd? | secret(?:-string|-value)? | token
                                         | (?:api|access|secret|private|account|auth|license)-?key | credentials? )
              | --(?:[\w-]{{0,40}}-)?key | --auth )
            {_NEXT} (?! {_QUOTE} (?: - (?! (?=\w{{6}}) [a-z]{{1,40}}\d ) | [<>|&] ) ) {_VALUE}""",
        "['deploy', '--password', '«plumtree»']",
    ),
    Shape(
        "user and password as one option",
        "-u|su |ku |lu |fu |http -a",
        rf"""(?<![^\s"']) (?: -[a-z]{{0,3}}u | --user | --proxy-user | (?<=http[ ])-a ) (?:{_NEXT}|=)?+
            (?: ' [^\s:']{{0,100}} : ([^'\n]++) | " [^\s:"]{{0,100}} : ([^"\n]++)
              | (?!\+) [^\s:%]{{0,100}} [:%] (?!//|\d{{1,5}}\s) {_WORD} )""",
        "curl -u sam:«plumtree» example.test",
    ),
    Shape(
        "-p joined to the password",
        "mysql|mariadb|7z|rar &-p",
        rf"""\b (?: mysql\w{{0,9}} | mariadb | 7z[ar]? | unrar | rar ) \b {_UP_TO_OPTION} (?-i:-p) {_VALUE}""",
        "mysql -u root -p«plumtree» shop",
    ),
    Shape(
        "-p after login",
        "login|auth&-p",
        _option(r"(?<![/.-]) (?:login|auth) (?=[\s\"'\\])", "-p"),
        "docker login -u sam -p «plumtree» registry.test",
    ),
    Shape(
        "-p after a user",
        "-u&-p",
        rf"""(?<![^\s"']) (?<!mysql[ ]) (?: -u | --user(?:name)? ) {_NEXT} {_QUOTE} [\w.@-]{{1,80}}+ {_NEXT} {_QUOTE}
            -p {_NEXT} (?! {_QUOTE} (?: - | [\d.:]{{1,30}} (?![^\s"'\\]) ) ) {_VALUE}""",
        "backup -u sam -p «plumtree» shop",
    ),
    Shape(
        "-p of sshpass",
        "sshpass",
        rf"\b sshpass {_NEXT} {_QUOTE} (?-i:-p) {_OPTION_VALUE}",
        "sshpass -p «plumtree» ssh -p 22 host",
    ),
    Shape(
        "-p of other programs",
        "mongo|cqlsh|cypher-shell|useradd|usermod|xfreerdp&-p|/p:",
        _option("mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|useradd|usermod|xfreerdp", "-p|/p:"),
        "mongosh -u sam -p «plumtree»",
    ),
    Shape(
        "-P",
        "sqlcmd|bcp|mosquitto|ipmitool|zip|ssh-keygen&-p",
        _option("sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|zip|unzip|ssh-keygen", "-P"),
        "sqlcmd -U sa -P «plumtree»",
    ),
    Shape("-u of lftp", "lftp", rf"\b lftp {_UP_TO_OPTION} -u {_NEXT} [^\s,]{{1,100}}+ , {_VALUE}", "lftp -u a,«plum»"),
    Shape("-N", "ssh-keygen", _option("ssh-keygen", "-N"), "ssh-keygen -t ed25519 -N «plumtree»"),
    Shape("-a", "-cli", _option("redis-cli|valkey-cli", "-a"), "redis-cli -h db -a «plumtree» ping"),
    Shape(
        "-w",
        "ldap|-password",
        _option("ldap[a-z]{3,8}|add-generic-password|add-internet-password", "-[xZ]{0,3}w"),
        "ldapsearch -x -w «plumtree»",
    ),
    Shape("-k", "openssl", _option("openssl", r"-[kK](?![a-z])"), "openssl enc -aes-256-cbc -k «plumtree»"),
    Shape(
        "pass: of openssl",
        "pass:",
        rf"-pass(?:in|out)? {_NEXT} {_QUOTE} pass: {_VALUE}",
        "openssl rsa -passin pass:«plumtree»",
    ),
    Shape(
        "--body of a secret",
        "secret",
        _option(rf"secret {_NEXT} {_QUOTE} set", "--body|--value|-b"),
        "gh secret set DEPLOY --body «plumtree»",
    ),
    Shape(
        "setting that a command stores",
        f"set|config|env &{NAME_HINTS}",
        rf"""\b (?: set[x]? | setenv | config | (?-i:ENV) ) {_NEXT}
            (?: {_QUOTE} --?[a-z]{{1,12}} (?: (?: = | {_NEXT} {_QUOTE} ) [\w./~-]{{1,80}}+ )?? {_NEXT} ){{0,3}}
            {_QUOTE} (?= [\w./:@-]{{0,80}}? [_.:-] | (?-i:[A-Z]) | password [ ] \S{{1,200}} $ ) [\w./:@-]{{0,80}}?
            {SECRET_NAME} {_NEXT} (?!-) {_VALUE}""",
        "aws configure set aws_secret_access_key «plumtree»",
    ),
    Shape(
        "password as the last word of a command",
        "htpasswd|requirepass|masterauth|add_user|change_password|vault login|mysqladmin",
        rf"""\b (?: htpasswd [ ] -[a-z]{{0,4}}b[a-z]{{0,4}} (?:[ ][^\s<]{{1,200}}){{1,2}}+ | requirepass | masterauth
                 | (?:add_user|change_password) [ ] \S{{1,80}} | vault[ ]login
                 | mysqladmin [^\n]{{0,200}}? [ ]password )
            [ ] (?![-|&;>]) {_VALUE}""",
        "htpasswd -b users sam «plumtree»",
    ),
    Shape(
        "password that is piped to a program",
        "echo|printf|yes &sud|su |pass|kinit|cryptsetup|secret|token",
        rf"""\b (?: echo | printf | yes (?=[ ]\S{{1,200}}[ ]\|[ ]sudo) ) [ ]{{1,9}}+
            (?: -[ne]{{1,2}}[ ] | {_QUOTE} %s [\s\\]{{0,5}} {_QUOTE} [ ] )?+
            (?= (?: '[^']{{0,200}}' | \\?"[^"]{{0,200}}" | [^\n|;&]{{1,200}} ) [ ]{{0,9}} \| [ ]{{0,9}}
                (?: (?: ssh[ ] [^\n|;&]{{1,100}}? )? (?: /[a-z/]{{1,20}}/ )?
                    sudo [^\n|;&]{{0,60}}? [ ] (?-i: -[a-zA-Z]{{0,3}}S | --stdin )
                  | (?:sudo[ ])? (?: chpasswd | passwd | smbpasswd | kinit | cryptsetup | su | gh[ ]secret ) \b
                  | [^\n|;&]{{0,200}}? (?: -(?:password|passwd|token)-stdin | --with-token | --passphrase-fd )
                  | (?:sud|sudo[ ]?-?) {_CUT} ) )
            (?: {_QUOTED} | (?! {_STAND_IN} | [\\"'] ) ( [^\s|]++ ) )""",
        "echo «plumtree» | sudo -S reboot",
    ),
    Shape(
        "password in a here-string",
        "<<<",
        rf"""(?: sudo[ ](?-i:-[a-z]{{0,3}}S) | passwd | kinit | -password-stdin | --with-token ) [^\n|;&<]{{0,200}}+
            <<< [ ]{{0,9}} {_VALUE}""",
        "sudo -S reboot <<< «plumtree»",
    ),
    Shape(
        "rest of `NAME=$(echo … | …)`, of which Hermes has masked only the first word",
        "=*** ",
        r"=\*{3} [ ] (?!<secret>) ( [^()|\n]{1,200}? ) [ ]? \| [^()\n]{1,200} \)",
        "TOKEN=*** «plumtree» | base64)",
    ),
    # An address holds the secret.
    Shape(
        "password in a URL",
        "://",
        r""":// (?! (?: localhost | [\w-]{1,63}\.[\w.-]{1,200} ) : \d{1,5} [/?#,"'] | \[ ) [^/\s:"']{0,100}+ :
            (?! \d{1,5} / (?:[\w./-]{0,200}/)? @ | \$\{?\w{1,80}\}?@ )
            (?: ( (?: (?!://) [^\s"] ){1,300} ) @
              | (?! \d{1,5} (?!\w) | [<{$] | port\b | latest\b )
                ( [^\s"'@\\]{1,300}+ ) (?= $ | [\r\n] | \\{0,7}["'] ) )""",
        "postgres://sam:«plum/tree»@db/shop",
    ),
    Shape(
        "token as the user of a URL",
        "://&@",
        r":// (?=[a-z_-]{0,200}\d) ( [\w-]{16,200}+ ) (?: :[\w-]{0,20} )? @",
        "https://«plumtree7plumtree»@git.example.test/a",
    ),
    Shape(
        "password in a Go or Oracle address",
        "@tcp(|sqlplus|jdbc:oracle",
        r"(?: \w : ( [^\s:]{1,100} ) @tcp\( | (?:sqlplus[ ](?:-\w[ ])?|oracle:thin:) \w{1,40} / ( [^\s@]++ ) )",
        "sam:«plumtree»@tcp(db:3306)/shop",
    ),
    Shape(
        "webhook",
        "hook|hc-ping",
        r"""(?: hooks\.slack\.com/(?:services|workflows|triggers) | /api/webhooks | \.office\.com/webhookb2
              | hooks\.zapier\.com/hooks | /bot/v2/hook | hc-ping\.com ) / ( [\w/@-]++ )""",
        "https://hooks.slack.com/services/«T01/B02/plumtree»",
    ),
    # The secret's own form gives it away.
    Shape(
        "private key",
        "private key",
        r"-----BEGIN[ ][A-Z\d ]{0,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- \s*+ ( (?: [^-]++ | -(?!----END) )++ )",
        "-----BEGIN RSA PRIVATE KEY-----\n«plumtree\n»-----END RSA PRIVATE KEY-----",
    ),
    Shape(
        "Telegram bot's token",
        "0:|1:|2:|3:|4:|5:|6:|7:|8:|9:",
        r"\d{6} : ( [\w-]{30,}+ | (?-i:AA)[\w-]{3,}+$ )",
        f"bot1234567:«{'plum' * 8}»",
    ),
    Shape(
        "key with a prefix, which may hold - and _",
        "sk-|k_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|xox|xai-|xapp-|tvly-|pplx-|gocspx-|pypi-|_pat_|nvapi-",
        _token(_DASHED_KEYS, r"[\w-]"),
        "use «sk-proj-plumtreeplumtree» here",
    ),
    Shape(
        "key with a prefix, of letters and digits",
        "hf_|npm_|whsec_|akia|asia|_v1_|shpat_|lin_api_|ntn_|r8_|glsa_",
        _token(_PLAIN_KEYS, r"[a-z\d]"),
        "use «AKIAPLUMTREEPLUMTREE» here",
    ),
    Shape(
        "key with a prefix, which may hold dots; a JWT",
        "aiza|eyj|ya29.|sg.|hvs.|dp.st.",
        _token(_DOTTED_KEYS, r"[\w.-]"),
        "use «eyJplumtree.eyJplumtree.plumtree» here",
    ),
    Shape(
        "hash of a password",
        "$2a$|$2b$|$2y$|$1$|$5$|$6$|$y$|$apr1$|$argon2",
        r"( \$ (?: 2[aby] | [156y] | apr1 | argon2i?d? ) \$ [\w./$=,+]{20,}+ )",
        "sam:«$6$plumtree$plumtreeplumtree»:19000",
    ),
    *RANDOM_SHAPES,
)
