import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
import traces.models.spans
import traces.models.uploads
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='FailedLogin',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('username', models.CharField(help_text='A digest of the name that was typed.', max_length=64)),
                ('address', models.CharField(max_length=100)),
                ('created', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='LoginLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('expires', models.DateTimeField()),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Price',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('model', models.CharField(help_text="The model's name as spans give it, in any letter case. * stands for any text, as in my-llama-*. Where several prices match, the longest name wins.", max_length=200)),
                ('input_mtok', models.DecimalField(decimal_places=6, max_digits=12, validators=[django.core.validators.MinValueValidator(0)], verbose_name='input')),
                ('output_mtok', models.DecimalField(decimal_places=6, max_digits=12, validators=[django.core.validators.MinValueValidator(0)], verbose_name='output')),
                ('cache_read_mtok', models.DecimalField(blank=True, decimal_places=6, help_text='Empty: the input price.', max_digits=12, null=True, validators=[django.core.validators.MinValueValidator(0)], verbose_name='cached input')),
                ('cache_write_mtok', models.DecimalField(blank=True, decimal_places=6, help_text='Empty: the input price.', max_digits=12, null=True, validators=[django.core.validators.MinValueValidator(0)], verbose_name='cache writes')),
            ],
            options={
                'ordering': ['model'],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('model'), name='one_price', violation_error_message='This model already has a price.')],
            },
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('slug', models.SlugField(allow_unicode=True, max_length=220, unique=True)),
                ('retention_days', models.PositiveIntegerField(blank=True, help_text='Traces and conversations older than this are deleted. Empty keeps everything.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)])),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('assistant_of', models.OneToOneField(blank=True, editable=False, help_text="Set where this project holds the assistant's own traces. It has that project's members.", null=True, on_delete=django.db.models.deletion.CASCADE, related_name='assistant_project', to='traces.project')),
            ],
            options={
                'ordering': ['slug'],
            },
        ),
        migrations.CreateModel(
            name='Payload',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('start_ns', models.BigIntegerField(null=True)),
                ('end_ns', models.BigIntegerField(null=True)),
                ('otel_kind', models.TextField()),
                ('input_key', models.TextField(null=True)),
                ('output_key', models.TextField(null=True)),
                ('name', traces.models.spans.PackedText()),
                ('status_message', traces.models.spans.PackedText()),
                ('input', traces.models.spans.PackedText(null=True)),
                ('output', traces.models.spans.PackedText(null=True)),
                ('attributes', traces.models.spans.PackedJSON()),
                ('extras', traces.models.spans.PackedJSON(help_text='Events, links and dropped counts.', null=True)),
                ('project', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='traces.project')),
            ],
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('is_owner', models.BooleanField(default=False, help_text='Manages members, keys, retention and deletion.')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='traces.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'user'), name='one_membership')],
            },
        ),
        migrations.CreateModel(
            name='IngestLimit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('request_mib', models.PositiveIntegerField(blank=True, help_text='A larger request, after inflating, is refused with 413. From 1 to 256; the default is 64.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(256)], verbose_name='OTLP request (MiB)')),
                ('span_mib', models.PositiveIntegerField(blank=True, help_text='A larger span is rejected; its batch still loads. From 1 to 128; the default is 32.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(128)], verbose_name='span (MiB)')),
                ('upload_mib', models.PositiveIntegerField(blank=True, help_text='A larger file is refused. From 1 to 65,536; the default is 2,048.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(65536)], verbose_name='upload (MiB)')),
                ('depth', models.PositiveIntegerField(blank=True, help_text='Lists and objects nested deeper in a value become a note. From 8 to 64; the default is 64.', null=True, validators=[django.core.validators.MinValueValidator(8), django.core.validators.MaxValueValidator(64)], verbose_name='nesting depth')),
                ('query_seconds', models.PositiveIntegerField(blank=True, help_text='A slower query is stopped, with advice to narrow it. From 1 to 600; the default is 30.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(600)], verbose_name='query time (seconds)')),
                ('project', models.OneToOneField(blank=True, help_text='Empty: these limits apply to every project that does not set its own.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='traces.project')),
            ],
            options={
                'verbose_name': 'ingest and query limits',
                'verbose_name_plural': 'ingest and query limits',
                'constraints': [models.UniqueConstraint(fields=('project',), name='one_ingest_limit', nulls_distinct=False)],
            },
        ),
        migrations.CreateModel(
            name='ApiKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='What it is for, such as “production exporter”.', max_length=100)),
                ('ingest_only', models.BooleanField(default=False, help_text='Can send traces, and read nothing.')),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, help_text='How the key starts.', max_length=20)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('last_used', models.DateTimeField(editable=False, null=True)),
                ('user', models.ForeignKey(help_text='The key works only while this user is active and, for a project key, a member.', on_delete=django.db.models.deletion.CASCADE, related_name='api_keys', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(blank=True, help_text="Ties the key to one project. Empty makes a personal key, with all of its user's rights.", null=True, on_delete=django.db.models.deletion.CASCADE, related_name='api_keys', to='traces.project')),
            ],
            options={
                'verbose_name': 'API key',
                'ordering': ['-created'],
                'constraints': [models.CheckConstraint(condition=models.Q(('ingest_only', False), ('project__isnull', False), _connector='OR'), name='ingest_only_key_has_project', violation_error_message='An ingest-only key needs a project to send traces to.')],
            },
        ),
        migrations.CreateModel(
            name='Annotation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('trace_id', models.CharField(db_collation='C', max_length=32)),
                ('span_id', models.CharField(db_collation='C', max_length=16)),
                ('name', models.CharField(max_length=100)),
                ('label', models.CharField(max_length=200)),
                ('note', models.TextField(blank=True)),
                ('model', models.CharField(blank=True, help_text='The model that labelled it, if one did.', max_length=200)),
                ('updated', models.DateTimeField(auto_now=True)),
                ('author', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='annotations', to='traces.project')),
            ],
            options={
                'indexes': [models.Index(fields=['project', 'name', 'label'], name='annotation_labels')],
                'constraints': [models.UniqueConstraint(fields=('project', 'trace_id', 'span_id', 'name'), name='one_annotation')],
            },
        ),
        migrations.CreateModel(
            name='Resource',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.BigIntegerField()),
                ('attributes', traces.models.spans.PackedJSON()),
                ('scope', traces.models.spans.PackedJSON()),
                ('project', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='traces.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'digest'), name='one_resource')],
            },
        ),
        migrations.CreateModel(
            name='Span',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start_time', models.DateTimeField(null=True)),
                ('end_time', models.DateTimeField(null=True)),
                ('latency_ms', models.FloatField(null=True)),
                ('resource_digest', models.BigIntegerField()),
                ('prompt_tokens', models.BigIntegerField(null=True)),
                ('completion_tokens', models.BigIntegerField(null=True)),
                ('cached_tokens', models.BigIntegerField(null=True)),
                ('cache_write_tokens', models.BigIntegerField(null=True)),
                ('cost', models.FloatField(null=True)),
                ('size', models.IntegerField(help_text='Bytes of the payload, before compression.')),
                ('input_chars', models.IntegerField(null=True)),
                ('output_chars', models.IntegerField(null=True)),
                ('dropped', models.IntegerField(help_text='Attributes, events and links that the SDK dropped.', null=True)),
                ('calls_below', models.SmallIntegerField()),
                ('closes_cycle', models.BooleanField()),
                ('awaited_parent', models.BooleanField()),
                ('name', models.TextField(db_collation='C')),
                ('kind', models.TextField(db_collation='C')),
                ('status', models.TextField(db_collation='C')),
                ('trace_id', models.TextField(db_collation='C')),
                ('span_id', models.TextField(db_collation='C')),
                ('parent_span_id', models.TextField(db_collation='C', null=True)),
                ('model', models.TextField(db_collation='C', null=True)),
                ('provider', models.TextField(db_collation='C', null=True)),
                ('session', models.TextField(db_collation='C', null=True)),
                ('end_user', models.TextField(db_collation='C', null=True)),
                ('service', models.TextField(db_collation='C', null=True)),
                ('status_message', models.TextField(db_collation='C')),
                ('input_preview', models.TextField(db_collation='C', null=True)),
                ('output_preview', models.TextField(db_collation='C', null=True)),
                ('repeated_usage', models.JSONField(help_text='The usage left out above, should it count again.', null=True)),
                ('project', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='traces.project')),
            ],
            options={
                'indexes': [models.Index(fields=['project', 'trace_id', 'span_id'], name='spans_of_trace'), models.Index(fields=['project', 'start_time', 'id'], name='spans_by_time'), models.Index(condition=models.Q(('status', 'error')), fields=['project', 'start_time', 'id'], name='failed_spans'), models.Index(condition=models.Q(('session__isnull', False)), fields=['project', 'session'], name='spans_of_session'), models.Index(models.F('project'), models.Func('trace_id', 'parent_span_id', function='textcat'), condition=models.Q(('awaited_parent', True)), name='early_children')],
                'constraints': [models.UniqueConstraint(fields=('project', 'span_id', 'trace_id'), name='one_span')],
            },
        ),
        migrations.CreateModel(
            name='Trace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('received', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('start_time', models.DateTimeField(null=True)),
                ('end_time', models.DateTimeField(null=True)),
                ('root_start', models.DateTimeField(null=True)),
                ('prompt_tokens', models.BigIntegerField(null=True)),
                ('completion_tokens', models.BigIntegerField(null=True)),
                ('cost', models.FloatField(null=True)),
                ('spans', models.IntegerField()),
                ('errors', models.IntegerField()),
                ('calls', models.IntegerField()),
                ('prompt_calls', models.IntegerField()),
                ('completion_calls', models.IntegerField()),
                ('priced_calls', models.IntegerField()),
                ('rootless', models.BooleanField(help_text='Every span has a parent, so the earliest stands in as root.')),
                ('trace_id', models.TextField(db_collation='C')),
                ('root_span_id', models.TextField(db_collation='C')),
                ('name', models.TextField(db_collation='C')),
                ('session', models.TextField(db_collation='C', null=True)),
                ('end_user', models.TextField(db_collation='C', null=True)),
                ('project', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='traces.project')),
            ],
            options={
                'indexes': [models.Index(fields=['project', 'start_time', 'id'], name='traces_by_time'), models.Index(condition=models.Q(('session__isnull', False)), fields=['project', 'session'], name='traces_of_session')],
                'constraints': [models.UniqueConstraint(fields=('project', 'trace_id'), name='one_trace')],
            },
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=255)),
                ('size', models.BigIntegerField()),
                ('file', models.FileField(blank=True, help_text='Removed once it is imported.', upload_to=traces.models.uploads.stored_name)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('status', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed')], default='queued', max_length=10)),
                ('progress', models.FloatField(default=0, help_text='From 0 to 1.')),
                ('spans', models.BigIntegerField(default=0, help_text='Spans that were new to the project.')),
                ('duplicates', models.BigIntegerField(default=0, help_text='Records of a span that was already there.')),
                ('rejected', models.BigIntegerField(default=0)),
                ('rejections', models.JSONField(default=list, help_text='The place and reason of the first few.')),
                ('message', models.TextField(blank=True)),
                ('epoch', models.IntegerField(default=0, help_text='Rises with each claim, which shuts the last holder out.')),
                ('tries', models.IntegerField(default=0, help_text='Claims since it last made progress.')),
                ('due', models.DateTimeField(help_text='When its lease ends, or its message is to be sent again.', null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='traces.project')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='uploads', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('due__isnull', False)), fields=['due'], name='upload_due')],
            },
        ),
    ]
