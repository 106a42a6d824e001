"""Nicknames and former names, which no spelling rule can derive. Both lists are model-labelled."""

# Each group is a given name with its nicknames and its forms in other languages.
GIVEN_NAME_GROUPS = tuple(
    tuple(group.split("/"))
    for group in (
        "alejandro/alex", "alexander/alexandr/aleksandr/aleksander/oleksandr/alex/sascha/sasha",
        "alexandra/aleksandra/oleksandra/alex/sasha", "alison/ali", "anastasia/nastia/nastya",
        "andrew/andy", "anthony/tony", "beatriz/bia", "benjamin/ben", "bradley/brad",
        "cameron/cam", "catherine/caty/cici", "charles/charlie", "christopher/chris", "cori/coco",
        "daniel/dan/danny/dani", "daria/darya/dasha", "david/dave", "dominic/dom",
        "edward/ed/eddie", "ekaterina/katya", "elizabeth/liz/lizzie/beth", "federico/fede",
        "francisco/fran", "frederico/fred", "gabriela/gabi", "gregory/greg", "henry/harry",
        "james/jim/jimmy", "jaume/jaime", "jeffrey/jeff", "jennifer/jen/jenny", "jessica/jess",
        "jonathan/jon/jonny", "joseph/joe", "joshua/josh", "katherine/kate/katie",
        "kenneth/ken/kenny", "mackenzie/mackie", "madison/maddie", "maria/masha", "matthew/matt",
        "maximilian/max", "michael/mike", "mikhail/misha/mischa", "mitchell/mitch",
        "nicholas/nick", "nicolas/nico", "oliver/ollie", "patrick/pat", "peter/pete",
        "rafael/rafa", "rebecca/becky", "richard/rick/ricky", "robert/rob/robby/bob/bobby",
        "samantha/sam", "samuel/sam", "sebastian/seb/sebi", "stanislas/stanislaw/stan",
        "stephen/steven/steve", "svetlana/sveta", "thomas/tom/tommy", "timothy/tim",
        "victoria/viktoria/vika", "william/will/bill/billy", "zachary/zach/zack",
    )
)  # fmt: skip

# Each group is the full names under which publishers have listed one player.
FULL_NAME_GROUPS = (
    ("Alexandr Dolgopolov", "Oleksandr Dolgopolov"),
    ("Alison Riske Amritraj", "Alison Riske"),
    ("Anna Smashnova", "Anna Pistolesi"),
    ("Barbora Strycova", "Barbora Zahlavova Strycova"),
    ("Camila Osorio", "Maria Camila Osorio Serrano"),
    ("Carlos Alcaraz", "Carlos Alcaraz Garfia"),
    ("Daria Saville", "Daria Gavrilova"),
    ("Iveta Benesova", "Iveta Melzer"),
    ("Jarmila Gajdosova", "Jarmila Groth", "Jarmila Wolfe"),
    ("Jelena Ostapenko", "Alona Ostapenko"),
    ("Juncheng Shang", "Jerry Shang"),
    ("Kateryna Baindl", "Kateryna Kozlova"),
    ("Klara Koukalova", "Klara Zakopalova"),
    ("Kveta Peschke", "Kveta Hrdlickova"),
    ("Latisha Chan", "Yung Jan Chan"),
    ("Liezel Huber", "Liezel Horn"),
    ("Margarita Betova", "Margarita Gasparyan"),
    ("Storm Hunter", "Storm Sanders"),
    ("Tatjana Maria", "Tatjana Malek"),
    ("Vesna Dolonc", "Vesna Manasieva", "Vesna Dolonts"),
    ("Viktoria Hruncakova", "Viktoria Kuzmova"),
)
FULL_NAME_GROUP_BY_NAME = {name: group for group in FULL_NAME_GROUPS for name in group}
